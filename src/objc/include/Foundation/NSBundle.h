#pragma once

#import <Foundation/NSObject.h>

/// A folder of resources. The main bundle is the one that holds the executable.
@interface NSBundle : NSObject
@property(class, readonly, strong) NSBundle* mainBundle;
+ (instancetype)bundleWithPath:(NSString*)path;
+ (instancetype)bundleWithURL:(NSURL*)url;
/// The folder of the executable or library that has the class.
+ (NSBundle*)bundleForClass:(Class)cls;

@property(readonly, copy) NSString* bundlePath;
@property(readonly, copy) NSURL* bundleURL;
@property(readonly, copy) NSString* resourcePath;
@property(readonly, copy) NSURL* resourceURL;
// Nil but for the main bundle.
@property(readonly, copy) NSString* executablePath;
@property(readonly, copy) NSURL* executableURL;
/// Nil, as for any tool with no Info.plist.
@property(readonly, copy) NSString* bundleIdentifier;

- (NSString*)pathForResource:(NSString*)name ofType:(NSString*)extension;
- (NSString*)pathForResource:(NSString*)name ofType:(NSString*)extension inDirectory:(NSString*)folder;
- (NSURL*)URLForResource:(NSString*)name withExtension:(NSString*)extension;
- (NSURL*)URLForResource:(NSString*)name withExtension:(NSString*)extension subdirectory:(NSString*)folder;
@end
