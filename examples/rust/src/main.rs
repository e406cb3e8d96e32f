//! The matmul of matmul.metal from Rust. A plain Mac program: nothing here is Smelt's own.
//!
//!     smelt env -- cargo run --release

use metal::{Buffer, CompileOptions, Device, MTLCommandBufferStatus, MTLResourceOptions, MTLSize};

const SOURCE: &str = include_str!("../../matmul.metal");

fn matrix(size: usize, seed: usize) -> Vec<f32> {
    (0..size * size).map(|index| ((index * 7919 + seed) as f32).sin()).collect()
}

fn upload(device: &Device, values: &[f32]) -> Buffer {
    let length = size_of_val(values) as u64;
    device.new_buffer_with_data(values.as_ptr().cast(), length, MTLResourceOptions::StorageModeShared)
}

fn multiply(device: &Device, a: &[f32], b: &[f32], size: u32) -> Result<Vec<f32>, String> {
    let library = device.new_library_with_source(SOURCE, &CompileOptions::new())?;
    let function = library.get_function("matmul", None)?;
    let pipeline = device.new_compute_pipeline_state_with_function(&function)?;
    let product = upload(device, &vec![f32::NAN; a.len()]);

    let queue = device.new_command_queue();
    let commands = queue.new_command_buffer();
    let encoder = commands.new_compute_command_encoder();
    encoder.set_compute_pipeline_state(&pipeline);
    encoder.set_buffer(0, Some(&upload(device, a)), 0);
    encoder.set_buffer(1, Some(&upload(device, b)), 0);
    encoder.set_buffer(2, Some(&product), 0);
    encoder.set_bytes(3, size_of_val(&size) as u64, (&raw const size).cast());
    encoder.dispatch_threads(MTLSize::new(size.into(), size.into(), 1), MTLSize::new(32, 32, 1));
    encoder.end_encoding();
    commands.commit();
    commands.wait_until_completed();
    if commands.status() != MTLCommandBufferStatus::Completed {
        return Err("the kernel failed".into());
    }
    Ok(unsafe { std::slice::from_raw_parts(product.contents().cast(), a.len()) }.to_vec())
}

fn check(size: usize) -> Result<(), String> {
    let device = Device::system_default().ok_or("there is no device")?;
    let (a, b) = (matrix(size, 1), matrix(size, 2));
    let product = metal::objc::rc::autoreleasepool(|| multiply(&device, &a, &b, size as u32))?;
    for (index, actual) in product.iter().enumerate() {
        let (row, column) = (index / size, index % size);
        let expected: f64 = (0..size).map(|k| a[row * size + k] as f64 * b[k * size + column] as f64).sum();
        assert!((*actual as f64 - expected).abs() < 1e-5 * size as f64, "element {index} is wrong");
    }
    println!("{size}x{size} matmul on {}: result correct", device.name());
    Ok(())
}

fn main() -> Result<(), String> {
    check(512)
}

#[test]
fn multiplies_sizes_that_leave_partial_threadgroups() -> Result<(), String> {
    [1, 33, 100].into_iter().try_for_each(check)
}
