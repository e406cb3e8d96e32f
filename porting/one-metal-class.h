#import <Metal/Metal.h>
