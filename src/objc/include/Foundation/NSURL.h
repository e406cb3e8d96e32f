#pragma once

#import <Foundation/NSObject.h>

/// Only a file's URL can be opened.
@interface NSURL : NSObject <NSCopying>
+ (NSURL*)fileURLWithPath:(NSString*)path;
+ (NSURL*)fileURLWithPath:(NSString*)path isDirectory:(BOOL)isDirectory;
+ (instancetype)URLWithString:(NSString*)string;
- (instancetype)initFileURLWithPath:(NSString*)path;
- (instancetype)initFileURLWithPath:(NSString*)path isDirectory:(BOOL)isDirectory;
- (instancetype)initWithString:(NSString*)string;

@property(readonly, getter=isFileURL) BOOL fileURL;
@property(readonly) const char* fileSystemRepresentation NS_RETURNS_INNER_POINTER;
@property(readonly, copy) NSString* absoluteString;
@property(readonly, copy) NSString* scheme;
@property(readonly, copy) NSString* path;
@property(readonly, copy) NSString* lastPathComponent;
@property(readonly, copy) NSString* pathExtension;
@property(readonly, copy) NSURL* URLByDeletingLastPathComponent;
@property(readonly, copy) NSURL* URLByDeletingPathExtension;
@property(readonly, copy) NSURL* URLByResolvingSymlinksInPath;
- (NSURL*)URLByAppendingPathComponent:(NSString*)component;
- (NSURL*)URLByAppendingPathComponent:(NSString*)component isDirectory:(BOOL)isDirectory;
- (NSURL*)URLByAppendingPathExtension:(NSString*)extension;
@end
