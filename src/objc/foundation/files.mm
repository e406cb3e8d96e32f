// Reading and writing files, and NSFileManager.
#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>

#include <filesystem>

#include "metal/foundation/data.hpp"
#include "objc/foundation/bridge.hpp"

using namespace smelt::objc;
namespace fs = std::filesystem;

NSFileAttributeKey const NSFileType = @"NSFileType";
NSFileAttributeKey const NSFileSize = @"NSFileSize";
NSFileAttributeKey const NSFileModificationDate = @"NSFileModificationDate";
NSFileAttributeKey const NSFilePosixPermissions = @"NSFilePosixPermissions";
NSFileAttributeType const NSFileTypeRegular = @"NSFileTypeRegular";
NSFileAttributeType const NSFileTypeDirectory = @"NSFileTypeDirectory";
NSFileAttributeType const NSFileTypeSymbolicLink = @"NSFileTypeSymbolicLink";
NSFileAttributeType const NSFileTypeUnknown = @"NSFileTypeUnknown";

namespace {

enum class Access : uint8_t { read, write };
using File = std::unique_ptr<FILE, decltype(&std::fclose)>;

void setError(NSError** error, NSInteger code, Access access, NSString* path, const std::string& why) {
  if (!error) return;
  const std::string text =
      fmt::format("cannot {} \"{}\": {}", access == Access::read ? "read" : "write", textOf(path), why);
  *error =
      [NSError errorWithDomain:NSCocoaErrorDomain
                          code:code
                      userInfo:@{NSLocalizedDescriptionKey : toString(text), NSFilePathErrorKey : path ? path : @""}];
}

/// Whether `problem`, a value of errno, is zero. If not, sets the error.
bool succeeded(int problem, Access access, NSString* path, NSError** error) {
  if (problem == 0) return true;
  const bool reads = access == Access::read;
  NSInteger code = reads ? NSFileReadUnknownError : NSFileWriteUnknownError;
  if (problem == ENOENT) code = reads ? NSFileReadNoSuchFileError : NSFileNoSuchFileError;
  if (problem == EACCES || problem == EPERM) code = reads ? NSFileReadNoPermissionError : NSFileWriteNoPermissionError;
  if (problem == EEXIST) code = NSFileWriteFileExistsError;
  setError(error, code, access, path, std::strerror(problem));
  return false;
}

int readInto(smelt::metal::LentBytes& bytes, const std::string& path) {
  const File file(std::fopen(path.c_str(), "rbe"), std::fclose);
  struct stat status{};
  if (!file || fstat(fileno(file.get()), &status) != 0) return errno;
  bytes.reserve(status.st_size);
  char piece[1 << 16];
  while (!std::feof(file.get()) && !std::ferror(file.get()))
    bytes.insert(bytes.end(), piece, piece + std::fread(piece, 1, sizeof piece, file.get()));
  return std::ferror(file.get()) ? errno : 0;
}

int writeFile(NSData* data, const std::string& path, bool isAtomic) {
  const std::string written = isAtomic ? fmt::format("{}.{}.tmp", path, gettid()) : path;
  File file(std::fopen(written.c_str(), "wbe"), std::fclose);
  if (!file) return errno;
  const bool isWhole = (data.length == 0 || std::fwrite(data.bytes, data.length, 1, file.get()) == 1) &&
                       std::fclose(file.release()) == 0 &&
                       (!isAtomic || std::rename(written.c_str(), path.c_str()) == 0);
  const int problem = isWhole ? 0 : errno;
  if (!isWhole && isAtomic) std::remove(written.c_str());
  return problem;
}

/// A URL of another scheme is given whole, so that the error names it.
NSString* fileOf(NSURL* url) { return url.isFileURL || !url.scheme ? url.path : url.absoluteString; }

int applyAttributes(NSDictionary* attributes, NSString* path) {
  NSNumber* permissions = attributes[NSFilePosixPermissions];
  if (attributes.count > (permissions ? 1 : 0)) return ENOTSUP;
  return permissions && chmod(path.UTF8String, permissions.unsignedIntValue) != 0 ? errno : 0;
}

bool isPresent(NSString* path) {
  struct stat status{};
  return lstat(textOf(path).c_str(), &status) == 0;
}

/// `variable` may name another folder than the one at home.
NSString* userFolder(const char* variable, NSString* atHome) {
  const char* chosen = std::getenv(variable);
  return chosen && *chosen ? toString(chosen) : [NSHomeDirectory() stringByAppendingPathComponent:atHome];
}

}  // namespace

@implementation NSData (Files)

+ (instancetype)dataWithContentsOfFile:(NSString*)path {
  return [self dataWithContentsOfFile:path options:0 error:nullptr];
}

+ (instancetype)dataWithContentsOfURL:(NSURL*)url {
  return [self dataWithContentsOfFile:fileOf(url)];
}

+ (instancetype)dataWithContentsOfFile:(NSString*)path options:(NSDataReadingOptions)options error:(NSError**)error {
  return [[[self alloc] initWithContentsOfFile:path options:options error:error] autorelease];
}

+ (instancetype)dataWithContentsOfURL:(NSURL*)url options:(NSDataReadingOptions)options error:(NSError**)error {
  return [self dataWithContentsOfFile:fileOf(url) options:options error:error];
}

- (instancetype)initWithContentsOfFile:(NSString*)path {
  return [self initWithContentsOfFile:path options:0 error:nullptr];
}

- (instancetype)initWithContentsOfURL:(NSURL*)url {
  return [self initWithContentsOfFile:fileOf(url)];
}

- (instancetype)initWithContentsOfFile:(NSString*)path options:(NSDataReadingOptions)options error:(NSError**)error {
  if (succeeded(readInto(native<smelt::metal::DataObject>(self).owned, textOf(path)), Access::read, path, error))
    return self;
  [self release];
  return nil;
}

- (BOOL)writeToFile:(NSString*)path atomically:(BOOL)isAtomic {
  return [self writeToFile:path options:isAtomic ? NSDataWritingOptions{NSDataWritingAtomic} : 0 error:nullptr];
}

- (BOOL)writeToURL:(NSURL*)url atomically:(BOOL)isAtomic {
  return [self writeToFile:fileOf(url) atomically:isAtomic];
}

- (BOOL)writeToFile:(NSString*)path options:(NSDataWritingOptions)options error:(NSError**)error {
  const int problem = options > NSDataWritingAtomic ? ENOTSUP : writeFile(self, textOf(path), options != 0);
  return succeeded(problem, Access::write, path, error);
}

- (BOOL)writeToURL:(NSURL*)url options:(NSDataWritingOptions)options error:(NSError**)error {
  return [self writeToFile:fileOf(url) options:options error:error];
}
@end

@implementation NSString (Files)

+ (instancetype)stringWithContentsOfFile:(NSString*)path encoding:(NSStringEncoding)encoding error:(NSError**)error {
  return [[[self alloc] initWithContentsOfFile:path encoding:encoding error:error] autorelease];
}

+ (instancetype)stringWithContentsOfURL:(NSURL*)url encoding:(NSStringEncoding)encoding error:(NSError**)error {
  return [self stringWithContentsOfFile:fileOf(url) encoding:encoding error:error];
}

- (instancetype)initWithContentsOfFile:(NSString*)path encoding:(NSStringEncoding)encoding error:(NSError**)error {
  NSData* data = [NSData dataWithContentsOfFile:path options:0 error:error];
  if (!data) {
    [self release];
    return nil;
  }
  self = [self initWithData:data encoding:encoding];
  if (!self) {
    setError(error, NSFileReadInapplicableStringEncodingError, Access::read, path,
             "it is not text in the encoding that was asked for");
  }
  return self;
}

- (instancetype)initWithContentsOfURL:(NSURL*)url encoding:(NSStringEncoding)encoding error:(NSError**)error {
  return [self initWithContentsOfFile:fileOf(url) encoding:encoding error:error];
}

- (BOOL)writeToFile:(NSString*)path
         atomically:(BOOL)isAtomic
           encoding:(NSStringEncoding)encoding
              error:(NSError**)error {
  NSData* data = [self dataUsingEncoding:encoding];
  if (data) return succeeded(writeFile(data, textOf(path), isAtomic), Access::write, path, error);
  setError(error, NSFileWriteInapplicableStringEncodingError, Access::write, path, "the encoding cannot hold the text");
  return NO;
}

- (BOOL)writeToURL:(NSURL*)url atomically:(BOOL)isAtomic encoding:(NSStringEncoding)encoding error:(NSError**)error {
  return [self writeToFile:fileOf(url) atomically:isAtomic encoding:encoding error:error];
}
@end

@implementation NSFileManager

+ (NSFileManager*)defaultManager {
  static NSFileManager* const manager = [NSFileManager new];
  return manager;
}

- (NSString*)currentDirectoryPath {
  std::error_code ignored;
  return toString(fs::current_path(ignored));
}

- (BOOL)changeCurrentDirectoryPath:(NSString*)path {
  return chdir(textOf(path).c_str()) == 0;
}

- (NSURL*)temporaryDirectory {
  return [NSURL fileURLWithPath:NSTemporaryDirectory()];
}

- (NSArray*)URLsForDirectory:(NSSearchPathDirectory)directory inDomains:(NSSearchPathDomainMask)domains {
  NSString* path = NSSearchPathForDirectoriesInDomains(directory, domains, YES).firstObject;
  return path ? @[ [NSURL fileURLWithPath:path] ] : @[];
}

- (BOOL)fileExistsAtPath:(NSString*)path {
  return [self fileExistsAtPath:path isDirectory:nullptr];
}

- (BOOL)fileExistsAtPath:(NSString*)path isDirectory:(BOOL*)isDirectory {
  std::error_code ignored;
  const fs::file_status status = fs::status(textOf(path), ignored);
  if (isDirectory) *isDirectory = fs::is_directory(status);
  return fs::exists(status);
}

- (BOOL)isReadableFileAtPath:(NSString*)path {
  return access(textOf(path).c_str(), R_OK) == 0;
}

- (BOOL)isWritableFileAtPath:(NSString*)path {
  return access(textOf(path).c_str(), W_OK) == 0;
}

- (BOOL)isExecutableFileAtPath:(NSString*)path {
  return access(textOf(path).c_str(), X_OK) == 0;
}

- (NSData*)contentsAtPath:(NSString*)path {
  return [NSData dataWithContentsOfFile:path];
}

- (NSArray*)contentsOfDirectoryAtPath:(NSString*)path error:(NSError**)error {
  NSMutableArray* names = [NSMutableArray array];
  std::error_code problem;
  for (fs::directory_iterator entry(textOf(path), problem); entry != fs::directory_iterator(); entry.increment(problem))
    [names addObject:toString(entry->path().filename())];
  return succeeded(problem.value(), Access::read, path, error) ? names : nil;
}

- (NSDictionary*)attributesOfItemAtPath:(NSString*)path error:(NSError**)error {
  struct stat status{};
  if (!succeeded(lstat(textOf(path).c_str(), &status) == 0 ? 0 : errno, Access::read, path, error)) return nil;
  const double modified =
      static_cast<double>(status.st_mtim.tv_sec) + 1e-9 * static_cast<double>(status.st_mtim.tv_nsec);
  return @{
    NSFileType : S_ISREG(status.st_mode) ? NSFileTypeRegular
    : S_ISDIR(status.st_mode)            ? NSFileTypeDirectory
    : S_ISLNK(status.st_mode)            ? NSFileTypeSymbolicLink
                                         : NSFileTypeUnknown,
    NSFileSize : @(status.st_size),
    NSFileModificationDate : [NSDate dateWithTimeIntervalSince1970:modified],
    NSFilePosixPermissions : @(status.st_mode & ALLPERMS)
  };
}

- (NSString*)destinationOfSymbolicLinkAtPath:(NSString*)path error:(NSError**)error {
  std::error_code problem;
  const fs::path destination = fs::read_symlink(textOf(path), problem);
  return succeeded(problem.value(), Access::read, path, error) ? toString(destination) : nil;
}

- (BOOL)createFileAtPath:(NSString*)path contents:(NSData*)data attributes:(NSDictionary*)attributes {
  return writeFile(data, textOf(path), false) == 0 && applyAttributes(attributes, path) == 0;
}

- (BOOL)createDirectoryAtPath:(NSString*)path
    withIntermediateDirectories:(BOOL)makesParents
                     attributes:(NSDictionary*)attributes
                          error:(NSError**)error {
  std::error_code problem;
  const bool isNew =
      makesParents ? fs::create_directories(textOf(path), problem) : fs::create_directory(textOf(path), problem);
  const int outcome = problem ? problem.value() : isNew ? applyAttributes(attributes, path) : makesParents ? 0 : EEXIST;
  return succeeded(outcome, Access::write, path, error);
}

- (BOOL)createDirectoryAtURL:(NSURL*)url
    withIntermediateDirectories:(BOOL)makesParents
                     attributes:(NSDictionary*)attributes
                          error:(NSError**)error {
  return [self createDirectoryAtPath:fileOf(url)
         withIntermediateDirectories:makesParents
                          attributes:attributes
                               error:error];
}

- (BOOL)copyItemAtPath:(NSString*)source toPath:(NSString*)destination error:(NSError**)error {
  if (!succeeded(isPresent(source) ? 0 : ENOENT, Access::read, source, error)) return NO;
  if (isPresent(destination)) return succeeded(EEXIST, Access::write, destination, error);
  std::error_code problem;
  fs::copy(textOf(source), textOf(destination), fs::copy_options::recursive | fs::copy_options::copy_symlinks, problem);
  return succeeded(problem.value(), Access::write, destination, error);
}

- (BOOL)moveItemAtPath:(NSString*)source toPath:(NSString*)destination error:(NSError**)error {
  if (isPresent(destination)) return succeeded(EEXIST, Access::write, destination, error);
  if (std::rename(textOf(source).c_str(), textOf(destination).c_str()) == 0) return YES;
  if (errno != EXDEV) return succeeded(errno, Access::write, source, error);
  return [self copyItemAtPath:source toPath:destination error:error] && [self removeItemAtPath:source error:error];
}

- (BOOL)removeItemAtPath:(NSString*)path error:(NSError**)error {
  std::error_code problem;
  const bool isAbsent = fs::remove_all(textOf(path), problem) == 0;
  return succeeded(isAbsent ? ENOENT : problem.value(), Access::write, path, error);
}

- (BOOL)removeItemAtURL:(NSURL*)url error:(NSError**)error {
  return [self removeItemAtPath:fileOf(url) error:error];
}
@end

@implementation NSDictionary (FileAttributes)
- (unsigned long long)fileSize {
  return [self[NSFileSize] unsignedLongLongValue];
}

- (NSString*)fileType {
  return self[NSFileType];
}

- (NSDate*)fileModificationDate {
  return self[NSFileModificationDate];
}
@end

NSString* NSHomeDirectory() {
  if (const char* home = std::getenv("HOME")) return toString(home);
  const passwd* user = getpwuid(getuid());
  return user ? toString(user->pw_dir) : @"/";
}

NSString* NSTemporaryDirectory() {
  std::error_code problem;
  const fs::path folder = fs::temp_directory_path(problem);
  return problem ? @"/tmp/" : toString(folder / "");
}

NSArray<NSString*>* NSSearchPathForDirectoriesInDomains(NSSearchPathDirectory directory, NSSearchPathDomainMask domains,
                                                        BOOL) {
  if (!(domains & NSUserDomainMask)) return @[];
  switch (directory) {
    case NSDocumentDirectory: return @[ userFolder("XDG_DOCUMENTS_DIR", @"Documents") ];
    case NSCachesDirectory: return @[ userFolder("XDG_CACHE_HOME", @".cache") ];
    case NSApplicationSupportDirectory: return @[ userFolder("XDG_DATA_HOME", @".local/share") ];
  }
  return @[];
}
