// Paths, as strings and as URLs, and bundles.
#include <dlfcn.h>
#include <link.h>

#include <filesystem>

#include "metal/foundation/url.hpp"
#include "objc/foundation/bridge.hpp"
#include "objc/system.hpp"

using namespace smelt::objc;
using smelt::metal::UrlObject;
namespace fs = std::filesystem;

namespace {

/// With no doubled slash, and none at the end.
fs::path tidy(std::string text) {
  text.erase(std::ranges::unique(text, [](char a, char b) { return a == '/' && b == '/'; }).begin(), text.end());
  if (text.size() > 1 && text.ends_with('/')) text.pop_back();
  return text;
}

fs::path pathOf(NSString* string) { return tidy(textOf(string)); }

NSURL* withPath(NSURL* url, NSString* path) {
  NSURL* changed = make<UrlObject>(native<UrlObject>(url));
  native<UrlObject>(changed).path = textOf(path);
  return changed;
}

NSURL* urlOf(NSString* path) { return path ? [NSURL fileURLWithPath:path] : nil; }

}  // namespace

@implementation NSString (Paths)

+ (NSString*)pathWithComponents:(NSArray*)components {
  NSString* path = @"";
  for (NSString* component in components) path = [path stringByAppendingPathComponent:component];
  return path;
}

- (const char*)fileSystemRepresentation {
  return self.UTF8String;
}

- (BOOL)isAbsolutePath {
  return [self hasPrefix:@"/"] || [self hasPrefix:@"~"];
}

- (NSArray*)pathComponents {
  NSMutableArray* components = [NSMutableArray array];
  for (const fs::path& component : pathOf(self)) [components addObject:toString(component)];
  if (self.length > 1 && [self hasSuffix:@"/"]) [components addObject:@"/"];
  return components;
}

- (NSString*)lastPathComponent {
  const fs::path path = pathOf(self);
  return toString(path.has_filename() ? path.filename() : path);
}

- (NSString*)pathExtension {
  const std::string extension = pathOf(self).extension();
  return toString(extension.substr(!extension.empty()));
}

- (NSString*)stringByDeletingLastPathComponent {
  return toString(pathOf(self).parent_path());
}

- (NSString*)stringByDeletingPathExtension {
  return toString(pathOf(self).replace_extension());
}

- (NSString*)stringByExpandingTildeInPath {
  const std::string& text = textOf(self);
  return text == "~" || text.starts_with("~/") ? toString(tidy(textOf(NSHomeDirectory()) + text.substr(1))) : self;
}

- (NSString*)stringByStandardizingPath {
  return toString(tidy(pathOf(self.stringByExpandingTildeInPath).lexically_normal()));
}

- (NSString*)stringByResolvingSymlinksInPath {
  std::error_code problem;
  const fs::path resolved = fs::weakly_canonical(pathOf(self.stringByExpandingTildeInPath), problem);
  return problem ? self : toString(resolved);
}

- (NSString*)stringByAppendingPathComponent:(NSString*)component {
  return toString(tidy(textOf(self) + (textOf(self).empty() ? "" : "/") + textOf(component)));
}

- (NSString*)stringByAppendingPathExtension:(NSString*)extension {
  return toString(pathOf(self).string() + (given(self, _cmd, extension).length == 0 ? "" : ".") + textOf(extension));
}
@end

@implementation NSURL
SMELT_ALLOCATES(NSURL, NS::URL::alloc())
SMELT_COPIES

+ (NSURL*)fileURLWithPath:(NSString*)path {
  return [[[self alloc] autorelease] initFileURLWithPath:path];
}

+ (NSURL*)fileURLWithPath:(NSString*)path isDirectory:(BOOL)isDirectory {
  return [self fileURLWithPath:path];
}

+ (instancetype)URLWithString:(NSString*)string {
  return string ? [[[self alloc] autorelease] initWithString:string] : nil;
}

- (instancetype)initFileURLWithPath:(NSString*)path {
  std::error_code ignored;
  native<UrlObject>(self).path = fs::absolute(pathOf(given(self, _cmd, path)), ignored);
  return self;
}

- (instancetype)initFileURLWithPath:(NSString*)path isDirectory:(BOOL)isDirectory {
  return [self initFileURLWithPath:path];
}

- (instancetype)initWithString:(NSString*)string {
  native<UrlObject>(self).parse(textOf(given(self, _cmd, string)));
  return self;
}

- (BOOL)isFileURL {
  return native<UrlObject>(self).scheme == "file";
}

- (const char*)fileSystemRepresentation {
  return toCpp<NS::URL>(self)->fileSystemRepresentation();
}

- (NSString*)absoluteString {
  return self.description;
}

- (NSString*)scheme {
  const std::string& scheme = native<UrlObject>(self).scheme;
  return scheme.empty() ? nil : toString(scheme);
}

- (NSString*)path {
  return toString(tidy(native<UrlObject>(self).path));
}

- (NSString*)lastPathComponent {
  return self.path.lastPathComponent;
}

- (NSString*)pathExtension {
  return self.path.pathExtension;
}

- (NSURL*)URLByDeletingLastPathComponent {
  return withPath(self, self.path.stringByDeletingLastPathComponent);
}

- (NSURL*)URLByDeletingPathExtension {
  return withPath(self, self.path.stringByDeletingPathExtension);
}

- (NSURL*)URLByResolvingSymlinksInPath {
  return withPath(self, self.path.stringByResolvingSymlinksInPath);
}

- (NSURL*)URLByAppendingPathComponent:(NSString*)component {
  return withPath(self, [self.path stringByAppendingPathComponent:component]);
}

- (NSURL*)URLByAppendingPathComponent:(NSString*)component isDirectory:(BOOL)isDirectory {
  return [self URLByAppendingPathComponent:component];
}

- (NSURL*)URLByAppendingPathExtension:(NSString*)extension {
  return withPath(self, [self.path stringByAppendingPathExtension:extension]);
}
@end

@implementation NSBundle
SMELT_NOT_ALLOCATED

+ (NSBundle*)mainBundle {
  return toObjc(NS::Bundle::mainBundle());
}

+ (instancetype)bundleWithPath:(NSString*)path {
  return toObjc(NS::Bundle::bundle(toCpp<NS::String>(path)));
}

+ (instancetype)bundleWithURL:(NSURL*)url {
  return toObjc(NS::Bundle::bundle(toCpp<NS::URL>(url)));
}

+ (NSBundle*)bundleForClass:(Class)cls {
  Dl_info symbol{};
  link_map* image = nullptr;
  const bool isInLibrary =
      dladdr1(cls, &symbol, reinterpret_cast<void**>(&image), RTLD_DL_LINKMAP) != 0 && image->l_name[0] != '\0';
  if (!isInLibrary) return self.mainBundle;
  return [self bundleWithURL:urlOf(toString(image->l_name)).URLByDeletingLastPathComponent];
}

- (NSString*)bundlePath {
  return toObjc(toCpp<NS::Bundle>(self)->bundlePath());
}

- (NSURL*)bundleURL {
  return toObjc(toCpp<NS::Bundle>(self)->bundleURL());
}

- (NSString*)resourcePath {
  return toObjc(toCpp<NS::Bundle>(self)->resourcePath());
}

- (NSURL*)resourceURL {
  return toObjc(toCpp<NS::Bundle>(self)->resourceURL());
}

- (NSString*)executablePath {
  return self == NSBundle.mainBundle ? toString(executablePath()) : nil;
}

- (NSURL*)executableURL {
  return urlOf(self.executablePath);
}

- (NSString*)bundleIdentifier {
  return nil;
}

- (NSString*)pathForResource:(NSString*)name ofType:(NSString*)extension {
  return [self pathForResource:name ofType:extension inDirectory:nil];
}

- (NSString*)pathForResource:(NSString*)name ofType:(NSString*)extension inDirectory:(NSString*)folder {
  if (name.length == 0) {
    NSString* whole = [self.resourcePath stringByAppendingPathComponent:folder ? folder : @""];
    for (NSString* entry in [NSFileManager.defaultManager contentsOfDirectoryAtPath:whole error:nil])
      if ([entry.pathExtension isEqual:extension]) return [whole stringByAppendingPathComponent:entry];
    return nil;
  }
  const std::string& suffix = textOf(extension);
  const fs::path path = fs::path(textOf(self.resourcePath)) / textOf(folder) /
                        (textOf(name) + (suffix.empty() || suffix.starts_with('.') ? "" : ".") + suffix);
  std::error_code ignored;
  return fs::exists(path, ignored) ? toString(tidy(path)) : nil;
}

- (NSURL*)URLForResource:(NSString*)name withExtension:(NSString*)extension {
  return [self URLForResource:name withExtension:extension subdirectory:nil];
}

- (NSURL*)URLForResource:(NSString*)name withExtension:(NSString*)extension subdirectory:(NSString*)folder {
  return urlOf([self pathForResource:name ofType:extension inDirectory:folder]);
}
@end
