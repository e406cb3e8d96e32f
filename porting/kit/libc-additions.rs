
// Smelt adds these to the libc crate. They need no library, so a program without Metal is left as it was.
#[allow(bad_style, missing_docs, missing_debug_implementations)]
#[repr(C)]
#[derive(Clone, Copy)]
pub struct mach_timebase_info {
    pub numer: u32,
    pub denom: u32,
}

#[allow(bad_style, missing_docs)]
pub type mach_timebase_info_data_t = mach_timebase_info;
#[allow(bad_style, missing_docs)]
pub type kern_return_t = c_int;
#[allow(bad_style, missing_docs)]
pub type mach_port_t = u32;
#[allow(bad_style, missing_docs)]
pub type boolean_t = u32;
#[allow(bad_style, missing_docs)]
pub type cpu_type_t = c_int;
#[allow(bad_style, missing_docs)]
pub enum malloc_zone_t {}

#[allow(missing_docs)]
pub unsafe fn mach_timebase_info(info: *mut mach_timebase_info) -> c_int {
    #[allow(unused_unsafe)]
    unsafe {
        *info = mach_timebase_info { numer: 1, denom: 1 };
    }
    0
}

#[allow(missing_docs)]
pub unsafe fn mach_absolute_time() -> u64 {
    let mut now = [0i64; 2];
    #[allow(unused_unsafe)]
    unsafe {
        clock_gettime(CLOCK_MONOTONIC, now.as_mut_ptr().cast());
    }
    now[0] as u64 * 1_000_000_000 + now[1] as u64
}
