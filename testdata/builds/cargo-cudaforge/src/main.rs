//! Loads the embedded PTX through the driver, and launches its kernel.

mod ptx;

use std::{
    ffi::{c_void, CString},
    ptr::null_mut,
};

type Handle = *mut c_void;

fn main() {
    let driver = unsafe { libloading::Library::new("libcuda.so.1") }.expect("there is no driver");
    macro_rules! call {
        ($name:literal $(, $argument:expr => $kind:ty)*) => {
            let status = unsafe { driver.get::<unsafe extern "C" fn($($kind),*) -> i32>($name).unwrap()($($argument),*) };
            assert_eq!(status, 0, "{}", String::from_utf8_lossy($name));
        };
    }
    let (mut context, mut module, mut kernel, mut data) = (null_mut(), null_mut(), null_mut(), null_mut());
    let (mut n, mut k, text) = (64i32, 2f32, CString::new(ptx::SHIFT).unwrap());
    call!(b"cuInit", 0 => u32);
    call!(b"cuDevicePrimaryCtxRetain", &mut context => &mut Handle, 0 => i32);
    call!(b"cuCtxSetCurrent", context => Handle);
    call!(b"cuModuleLoadData", &mut module => &mut Handle, text.as_ptr().cast() => *const u8);
    call!(b"cuModuleGetFunction", &mut kernel => &mut Handle, module => Handle, b"shift\0".as_ptr() => *const u8);
    call!(b"cuMemAlloc_v2", &mut data => &mut Handle, 256 => usize);
    let mut arguments: [Handle; 3] = [(&raw mut data).cast(), (&raw mut n).cast(), (&raw mut k).cast()];
    call!(b"cuLaunchKernel", kernel => Handle, 2 => u32, 1 => u32, 1 => u32, 32 => u32, 1 => u32, 1 => u32, 0 => u32,
        null_mut() => Handle, arguments.as_mut_ptr() => *mut Handle, null_mut() => Handle);
    call!(b"cuCtxSynchronize");
}
