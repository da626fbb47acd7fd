//! Fatbins, cubins and PTX.

use super::FuzzTarget;
use crate::{
    artifact::symbol,
    device::{
        self, Image, ImageKind, Reading,
        samples::{self, images, images_in, outputs},
    },
};

pub const FATBIN: FuzzTarget =
    FuzzTarget { name: "fatbin", run: fatbin, examples: || outputs("fatbin"), words: ".version .target sm_90 ELF" };
pub const CUBIN: FuzzTarget = FuzzTarget {
    name: "cubin",
    run: cubin,
    examples: || images(ImageKind::Cubin),
    words: ".text .debug_line .debug_info .nv.info .nv.compat __nv_static_ _Z $",
};
pub const PTX: FuzzTarget = FuzzTarget {
    name: "ptx",
    run: ptx,
    examples: || images(ImageKind::Ptx),
    words: ".version .target .entry .func .visible .weak .extern .file .loc .section .debug_abbrev .b8 .pragma \
            .maxntid debug sm_90a call // /* */",
};

fn fatbin(file: &[u8]) {
    let embedded = device::modules_in_data(file, 0..file.len(), &mut |_| ());
    for image in images_in(file).iter().chain(embedded.iter().flat_map(|module| &module.images)) {
        assert!(image.bytes.end <= file.len());
    }
    for image in images_in(file) {
        read(&image, file);
        image.kernels(file, Reading::Skim).ok();
    }
}

fn cubin(file: &[u8]) {
    bare(file);
    // Packed, it is skimmed without its section table, which a corrupt cubin may contradict.
    let packed = samples::fatbin(ImageKind::Cubin, file, samples::Codec::Lz4);
    images_in(&packed)[0].kernels(&packed, Reading::Skim).ok();
}

fn ptx(file: &[u8]) {
    bare(file);
    let packed = samples::fatbin(ImageKind::Ptx, file, samples::Codec::Stored);
    skim_agrees(&images_in(&packed)[0], &packed);
}

fn bare(file: &[u8]) {
    device::modules_in_data(file, 0..file.len(), &mut |_| ());
    for image in images_in(file).iter().filter(|_| !file.starts_with(&samples::FATBIN_START)) {
        read(image, file);
        skim_agrees(image, file);
    }
}

fn skim_agrees(image: &Image, file: &[u8]) {
    if let Ok(whole) = image.kernels(file, Reading::Whole) {
        let skimmed = image.kernels(file, Reading::Skim).unwrap();
        // A skim does not match the braces of PTX, and so also lists kernels whose bodies never close.
        if image.kind == ImageKind::Ptx {
            assert!(whole.iter().all(|kernel| skimmed.contains(kernel)));
        } else {
            assert_eq!(skimmed, whole);
        }
    }
}

/// Whatever is read can be used: each row names a file, and each symbol can be shown.
fn read(image: &Image, file: &[u8]) {
    let Ok(code) = image.decode(file) else { return };
    let rows = code.functions.iter().flat_map(|function| &function.rows);
    for row in rows.chain(&code.dead_rows).chain(code.inlined.iter().map(|(_, row)| row)) {
        assert!(row.file < code.files.len());
    }
    for function in &code.functions {
        symbol::plain(&symbol::signature(&function.symbol));
        assert!(function.largest_block().is_none_or(|threads| threads <= function.intended_block()));
    }
}
