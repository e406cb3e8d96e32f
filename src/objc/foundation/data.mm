#include "metal/foundation/data.hpp"

#include "objc/foundation/bridge.hpp"

using namespace smelt::objc;
using smelt::metal::DataObject;

namespace {

smelt::metal::LentBytes& storageOf(NSData* data) { return native<DataObject>(data).owned; }

void resize(NSData* data, SEL selector, NSUInteger length, NSUInteger extra = 0) {
  const bool overflows = __builtin_add_overflow(length, extra, &length);
  if (overflows || smelt::caught([&] { storageOf(data).resize(length); }))
    raise(NSMallocException, data, selector,
          fmt::format("there is no memory for {} bytes", overflows ? extra : length));
}

}  // namespace

@implementation NSData
SMELT_ALLOCATES(NSData, new DataObject)
SMELT_COPIES

- (id)mutableCopyWithZone:(NSZone*)zone {
  return [[NSMutableData alloc] initWithData:self];
}

+ (instancetype)data {
  return [[self new] autorelease];
}

+ (instancetype)dataWithData:(NSData*)data {
  return [self dataWithBytes:data.bytes length:data.length];
}

+ (instancetype)dataWithBytes:(const void*)bytes length:(NSUInteger)length {
  return [[[self alloc] autorelease] initWithBytes:bytes length:length];
}

+ (instancetype)dataWithBytesNoCopy:(void*)bytes length:(NSUInteger)length {
  return [self dataWithBytesNoCopy:bytes length:length freeWhenDone:YES];
}

+ (instancetype)dataWithBytesNoCopy:(void*)bytes length:(NSUInteger)length freeWhenDone:(BOOL)frees {
  return [[[self alloc] autorelease] initWithBytesNoCopy:bytes length:length freeWhenDone:frees];
}

- (instancetype)initWithData:(NSData*)data {
  return [self initWithBytes:data.bytes length:data.length];
}

- (instancetype)initWithBytes:(const void*)bytes length:(NSUInteger)length {
  resize(self, _cmd, length);
  if (length != 0) std::memcpy(storageOf(self).data(), given(self, _cmd, bytes), length);
  return self;
}

- (instancetype)initWithBytesNoCopy:(void*)bytes length:(NSUInteger)length {
  return [self initWithBytesNoCopy:bytes length:length freeWhenDone:YES];
}

- (instancetype)initWithBytesNoCopy:(void*)bytes length:(NSUInteger)length freeWhenDone:(BOOL)frees {
  return [self initWithBytesNoCopy:bytes
                            length:length
                       deallocator:^(void* memory, NSUInteger) {
                         if (frees) std::free(memory);
                       }];
}

- (instancetype)initWithBytesNoCopy:(void*)bytes
                             length:(NSUInteger)length
                        deallocator:(void (^)(void*, NSUInteger))deallocator {
  const auto release = [handler = NS::detail::Handler<void*, NSUInteger>(deallocator), length](char* memory) {
    handler(memory, length);
  };
  std::shared_ptr<const char> memory(static_cast<char*>(bytes), release);
  if ([self isKindOfClass:[NSMutableData class]]) return [self initWithBytes:bytes length:length];
  native<DataObject>(self).borrow(std::move(memory), length);
  return self;
}

- (NSUInteger)length {
  return toCpp<NS::Data>(self)->length();
}

- (const void*)bytes {
  return toCpp<NS::Data>(self)->bytes();
}

// Apple's metal-cpp sends this to any data.
- (void*)mutableBytes {
  return toCpp<NS::Data>(self)->mutableBytes();
}

- (void)getBytes:(void*)bytes length:(NSUInteger)length {
  [self getBytes:bytes range:NSMakeRange(0, std::min(length, self.length))];
}

- (void)getBytes:(void*)bytes range:(NSRange)range {
  checkRange(self, _cmd, range, self.length);
  native<DataObject>(self).bytes().copy(static_cast<char*>(bytes), range.length, range.location);
}

- (NSData*)subdataWithRange:(NSRange)range {
  checkRange(self, _cmd, range, self.length);
  return make<DataObject>(native<DataObject>(self).bytes().substr(range.location, range.length));
}

- (BOOL)isEqualToData:(NSData*)other {
  return [self isEqual:other];
}
@end

@implementation NSMutableData
SMELT_ALLOCATES(NSMutableData, new smelt::metal::MutableDataObject)
@dynamic length, mutableBytes;

+ (instancetype)dataWithCapacity:(NSUInteger)capacity {
  return [[[self alloc] autorelease] initWithCapacity:capacity];
}

+ (instancetype)dataWithLength:(NSUInteger)length {
  return [[[self alloc] autorelease] initWithLength:length];
}

// Programs write to mutableBytes within the capacity.
- (instancetype)initWithCapacity:(NSUInteger)capacity {
  resize(self, _cmd, capacity);
  storageOf(self).clear();
  return self;
}

- (instancetype)initWithLength:(NSUInteger)length {
  resize(self, _cmd, length);
  return self;
}

- (void)setLength:(NSUInteger)length {
  resize(self, _cmd, length);
}

- (void)increaseLengthBy:(NSUInteger)extra {
  resize(self, _cmd, self.length, extra);
}

- (void)setData:(NSData*)data {
  [self replaceBytesInRange:NSMakeRange(0, self.length) withBytes:data.bytes length:data.length];
}

- (void)appendBytes:(const void*)bytes length:(NSUInteger)length {
  [self replaceBytesInRange:NSMakeRange(self.length, 0) withBytes:bytes length:length];
}

- (void)appendData:(NSData*)data {
  [self appendBytes:data.bytes length:data.length];
}

- (void)replaceBytesInRange:(NSRange)range withBytes:(const void*)bytes {
  checkIndex(self, _cmd, range.location, self.length + 1);
  const NSRange present = NSMakeRange(range.location, std::min(range.length, self.length - range.location));
  [self replaceBytesInRange:present withBytes:bytes length:range.length];
}

- (void)replaceBytesInRange:(NSRange)range withBytes:(const void*)bytes length:(NSUInteger)length {
  checkRange(self, _cmd, range, self.length);
  // The bytes may be this object's own.
  NSData* inserted =
      bytes ? [[NSData alloc] initWithBytes:bytes length:length] : [[NSMutableData alloc] initWithLength:length];
  smelt::metal::LentBytes& storage = storageOf(self);
  const auto start = storage.begin() + static_cast<ptrdiff_t>(range.location);
  if (length == range.length) {
    std::ranges::copy(storageOf(inserted), start);
  } else {
    storage.insert(storage.erase(start, start + static_cast<ptrdiff_t>(range.length)), storageOf(inserted).begin(),
                   storageOf(inserted).end());
  }
  [inserted release];
}

- (void)resetBytesInRange:(NSRange)range {
  [self replaceBytesInRange:range withBytes:nullptr];
}
@end
