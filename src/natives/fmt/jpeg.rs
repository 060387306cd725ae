//! JPEG, with the conventions of the TurboJPEG API.

use jpeg_encoder::{ChromaSubsamplingMethod, ColorType, Encoder, SamplingFactor};
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;
use zune_jpeg::{JpegDecoder, JpegScale};

use super::pixels::{PixelFormat, Rows};
use super::scale::{self, Filter};
use crate::gc;
use crate::natives::abi::{Native, Ref, natives};
use crate::natives::std::bytes::view;
use crate::natives::std::text::report;
use crate::runtime::{Bytes, Result};

pub(super) const NATIVES: &[Native] = natives![jpg_decode / 8, jpg_encode / 9];

/// The reductions to 1/8, 2/8 and so on, which the decoder does itself.
const REDUCTIONS: [JpegScale; 7] = {
    use JpegScale::*;
    [Eighth, Quarter, ThreeEighths, Half, FiveEighths, ThreeQuarters, SevenEighths]
};

/// TurboJPEG's `TJSAMP` values. The fourth is gray.
const SAMPLINGS: [Option<SamplingFactor>; 6] = {
    use SamplingFactor::*;
    [Some(F_1_1), Some(F_2_1), Some(F_2_2), None, Some(F_1_2), Some(F_4_1)]
};

/// Pixels of four bytes, and their width and height: the largest multiple of 1/8, up to 2, that fits in `room`.
/// A side of 0 in `room` stands for the picture's own.
fn decode(file: &[u8], room: (usize, usize), format: PixelFormat) -> Option<(Vec<u8>, (usize, usize))> {
    let colours = match format {
        PixelFormat::Gray => ColorSpace::Luma,
        PixelFormat::Cmyk => ColorSpace::CMYK,
        _ => ColorSpace::RGBA,
    };
    let options = DecoderOptions::default()
        .set_max_width(u16::MAX.into())
        .set_max_height(u16::MAX.into())
        .set_strict_mode(true)
        .jpeg_set_out_colorspace(colours);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(file), options);
    decoder.decode_headers().ok()?;
    let own = decoder.dimensions()?;
    let size_at = |eighths: usize| ((own.0 * eighths).div_ceil(8), (own.1 * eighths).div_ceil(8));
    let fits = |side, room, own| side <= if room == 0 { own } else { room };
    let eighths = (1..=16).rev().find(|&n| fits(size_at(n).0, room.0, own.0) && fits(size_at(n).1, room.1, own.1))?;

    let options = options.jpeg_set_scale(REDUCTIONS.get(eighths - 1).copied());
    let mut pixels = JpegDecoder::new_with_options(ZCursor::new(file), options).decode().ok()?;
    if format == PixelFormat::Gray {
        pixels = pixels.into_iter().flat_map(|gray| [gray; 4]).collect();
    }
    let size = size_at(eighths);
    if eighths > 8 {
        let source: Vec<_> = pixels.as_chunks().0.chunks_exact(own.0).collect();
        let mut enlarged = vec![0; size.0 * size.1 * 4];
        scale::resample(&source, enlarged.chunks_exact_mut(size.0 * 4), size.1, Filter::Bilinear);
        pixels = enlarged;
    }
    (pixels.len() == size.0 * size.1 * 4).then_some((pixels, size))
}

/// False if the file is damaged, or too large for `width` by `height` even at an eighth.
///
/// # Safety
/// `file` must be `len` bytes long, and `out` must have room for an image of that size.
#[expect(clippy::too_many_arguments, reason = "HashLink's signature")]
unsafe fn jpg_decode(
    file: Option<Bytes>,
    len: i32,
    out: Bytes,
    width: i32,
    height: i32,
    stride: i32,
    format: i32,
    flags: i32,
) -> Result<bool> {
    // SAFETY: the caller's promise.
    let file = unsafe { view(file, 0, len) }?;
    let fill = || {
        let format = PixelFormat::from_index(format).filter(|_| stride >= 0)?;
        let (pixels, (width, height)) = decode(file, (width.try_into().ok()?, height.try_into().ok()?), format)?;
        // SAFETY: the caller's promise; the image is no larger than asked for.
        let mut out = unsafe { Rows::new(out, width * format.order().len(), height, stride as isize, flags) }?;
        for (from, to) in pixels.as_chunks().0.chunks_exact(width).zip(out.iter_mut()) {
            format.pack(from.iter().copied(), to);
        }
        Some(())
    };
    Ok(gc::blocking(fill).is_some())
}

fn encode(rows: &mut Rows, size: (u16, u16), format: PixelFormat, sampling: i32, quality: i32) -> Option<Vec<u8>> {
    let sampling = *SAMPLINGS.get(sampling as usize)?;
    let order = format.order();
    let mut samples = Vec::new();
    for pixel in rows.iter_mut().flat_map(|row| row.chunks_exact(order.len())) {
        let mut rgba = [pixel[0]; 4];
        order.iter().zip(pixel).for_each(|(&place, &sample)| rgba[place] = sample);
        match sampling {
            Some(_) => samples.extend(rgba),
            None => samples.push(jpeg_encoder::rgb_to_ycbcr(rgba[0], rgba[1], rgba[2]).0),
        }
    }
    let colours = match (format, sampling) {
        (PixelFormat::Cmyk, None) => return None,
        (PixelFormat::Cmyk, _) => ColorType::CmykAsYcck,
        (_, None) => ColorType::Luma,
        _ => ColorType::Rgba,
    };
    if format == PixelFormat::Cmyk {
        // TurboJPEG stores inks as they come, and this encoder inverts them.
        samples.iter_mut().for_each(|ink| *ink = !*ink);
    }
    let mut file = Vec::new();
    let mut encoder = Encoder::new(&mut file, u8::try_from(quality).ok().filter(|&quality| quality <= 100)?);
    encoder.set_sampling_factor(sampling.unwrap_or(SamplingFactor::F_1_1));
    encoder.set_chroma_subsampling_method(ChromaSubsamplingMethod::Average);
    encoder.encode(&samples, size.0, size.1, colours).ok()?;
    Some(file)
}

/// Null if an argument is out of range.
///
/// # Safety
/// `pixels` must hold an image of that size.
#[expect(clippy::too_many_arguments, reason = "HashLink's signature")]
unsafe fn jpg_encode(
    pixels: Bytes,
    width: i32,
    height: i32,
    stride: i32,
    format: i32,
    sampling: i32,
    quality: i32,
    flags: i32,
    len: Option<Ref<i32>>,
) -> Result<Option<Bytes>> {
    let file = gc::blocking(|| {
        let format = PixelFormat::from_index(format).filter(|_| stride >= 0)?;
        let size = (u16::try_from(width).ok()?, u16::try_from(height).ok()?);
        let row_len = usize::from(size.0) * format.order().len();
        // SAFETY: the caller's promise.
        let mut rows = unsafe { Rows::new(pixels, row_len, size.1.into(), stride as isize, flags) }?;
        encode(&mut rows, size, format, sampling, quality)
    });
    report(len, file.as_ref().map_or(0, Vec::len) as i32);
    file.map(|file| Bytes::copy_of(&file)).transpose()
}
