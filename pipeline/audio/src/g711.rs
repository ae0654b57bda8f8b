//! ITU-T G.711 companding.

const MU_BIAS: i32 = 0x84;

/// Expands a μ-law code.
pub fn from_mu_law(code: u8) -> i16 {
    let code = !code;
    let size = ((((i32::from(code) & 0x0F) << 3) + MU_BIAS) << (code >> 4 & 7)) - MU_BIAS;
    (if code & 0x80 == 0 { size } else { -size }) as i16
}

/// Compresses a sample to μ-law.
pub fn to_mu_law(sample: i16) -> u8 {
    let size = (i32::from(sample).abs() + MU_BIAS).min(0x7FFF) as u32;
    let segment = size.ilog2() - 7;
    let sign = if sample < 0 { 0x80 } else { 0 };
    !((sign | segment << 4 | size >> (segment + 3) & 0x0F) as u8)
}

/// Expands an A-law code.
pub fn from_a_law(code: u8) -> i16 {
    let code = code ^ 0x55;
    let step = (i16::from(code & 0x0F) << 4) + 8;
    let size = match code >> 4 & 7 {
        0 => step,
        segment => (step + 0x100) << (segment - 1),
    };
    if code & 0x80 == 0 { -size } else { size }
}

/// Compresses a sample to A-law.
pub fn to_a_law(sample: i16) -> u8 {
    let (sign, size) = if sample < 0 { (0, !sample as u32) } else { (0x80, sample as u32) };
    let segment = (size | 0x80).ilog2() - 7;
    (sign | segment << 4 | size >> (segment.max(1) + 3) & 0x0F) as u8 ^ 0x55
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_codes_are_those_of_the_standard() {
        assert_eq!([0xFF, 0x80, 0x00, 0xEF].map(from_mu_law), [0, 32124, -32124, 132]);
        assert_eq!([0xD5, 0x55, 0xAA, 0x2A].map(from_a_law), [8, -8, 32256, -32256]);
    }

    #[test]
    fn every_sample_comes_back_within_half_a_step() {
        for sample in i16::MIN..=i16::MAX {
            let allowed = i32::from(sample).abs() / 32 + 8;
            for back in [from_mu_law(to_mu_law(sample)), from_a_law(to_a_law(sample))] {
                assert!((i32::from(back) - i32::from(sample)).abs() <= allowed, "{sample} came back as {back}");
            }
        }
    }
}
