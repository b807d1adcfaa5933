//! The SIMD primitives that string scanning and string escaping share.

use wide::u8x16;

/// Loads the 16 bytes at `offset`. Past the end of `bytes` it pads with zeros, which are invalid
/// inside a JSON string and therefore stop a scan.
#[inline(always)]
pub(crate) fn load_block(bytes: &[u8], offset: usize) -> u8x16 {
    match bytes.get(offset..offset.wrapping_add(16)).and_then(|block| block.first_chunk::<16>()) {
        Some(block) => u8x16::from_array(*block),
        None => u8x16::from_array(pad_with_zeros(bytes.get(offset..).unwrap_or_default())),
    }
}

#[cold]
fn pad_with_zeros(tail: &[u8]) -> [u8; 16] {
    let mut block = [0; 16];
    for (target, source) in block.iter_mut().zip(tail) {
        *target = *source;
    }
    block
}

/// The bytes that must be escaped in a JSON string, each broadcast to all lanes of a vector.
#[derive(Clone, Copy)]
pub(crate) struct SpecialBytes {
    pub quote: u8x16,
    pub backslash: u8x16,
    last_control: u8x16,
}

impl SpecialBytes {
    const VECTORS: SpecialBytes = SpecialBytes {
        quote: u8x16::from_array([b'"'; 16]),
        backslash: u8x16::from_array([b'\\'; 16]),
        last_control: u8x16::from_array([0x1f; 16]),
    };

    /// Loads the vectors from memory. `black_box` prevents constant folding, because V8 rebuilds a
    /// constant vector at each use but keeps a loaded one in a register.
    #[inline(always)]
    pub fn load() -> SpecialBytes {
        *std::hint::black_box(&Self::VECTORS)
    }

    /// Returns a vector whose lanes are all ones where `block` has a control character.
    #[inline(always)]
    pub fn match_controls(&self, block: u8x16) -> u8x16 {
        block.min(self.last_control).simd_eq(block)
    }

    /// Returns a bitmask of the quotes, backslashes and control characters in `block`.
    #[inline(always)]
    pub fn compute_bitmask(&self, block: u8x16) -> u32 {
        (block.simd_eq(self.quote) | block.simd_eq(self.backslash) | self.match_controls(block))
            .to_bitmask()
    }
}
