//! Reads layers from a safetensors file, and checks each against the shape that the model expects.

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use super::{Linear, Norm};

/// A model's weights. Errors say what is wrong with the file.
pub struct Checkpoint<'a>(SafeTensors<'a>);

/// Fills `out` from the tensor's value number `start`.
fn read(tensor: &TensorView, start: usize, out: &mut [f32]) {
    fn each<const N: usize>(bytes: &[u8], start: usize, out: &mut [f32], widen: impl Fn([u8; N]) -> f32) {
        out.iter_mut().zip(&bytes.as_chunks().0[start..]).for_each(|(out, &bytes)| *out = widen(bytes));
    }
    match tensor.dtype() {
        Dtype::BF16 => each(tensor.data(), start, out, |b| f32::from_bits(u32::from(u16::from_le_bytes(b)) << 16)),
        Dtype::F16 => each(tensor.data(), start, out, |b| rten_simd::f16::from_bits(u16::from_le_bytes(b)).to_f32()),
        _ => each(tensor.data(), start, out, f32::from_le_bytes),
    }
}

impl<'a> Checkpoint<'a> {
    /// Reads the file's index.
    pub fn new(bytes: &'a [u8]) -> Result<Self, String> {
        SafeTensors::deserialize(bytes).map(Self).map_err(|error| error.to_string())
    }

    /// Whether the file holds this tensor.
    pub fn has(&self, name: &str) -> bool {
        self.0.tensor(name).is_ok()
    }

    fn tensor(&self, name: &str, shape: &[usize]) -> Result<TensorView<'a>, String> {
        let tensor = self.0.tensor(name).map_err(|_| format!("it has no tensor {name}"))?;
        if tensor.shape() != shape || shape.contains(&0) {
            return Err(format!("{name} has shape {:?} where config.json implies {shape:?}", tensor.shape()));
        }
        match tensor.dtype() {
            Dtype::F32 | Dtype::F16 | Dtype::BF16 => Ok(tensor),
            other => Err(format!("{name} is {other}, not F32, F16 or BF16")),
        }
    }

    /// A whole tensor.
    pub fn values(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>, String> {
        let tensor = self.tensor(name, shape)?;
        let mut values = vec![0.0; shape.iter().product()];
        read(&tensor, 0, &mut values);
        Ok(values)
    }

    fn bias(&self, layer: &str, width: usize) -> Result<Option<Vec<f32>>, String> {
        let name = format!("{layer}.bias");
        self.has(&name).then(|| self.values(&name, &[width])).transpose()
    }

    /// A normalization layer.
    pub fn norm(&self, layer: &str, width: usize, epsilon: f32) -> Result<Norm, String> {
        Ok(Norm { gain: self.values(&format!("{layer}.weight"), &[width])?, bias: self.bias(layer, width)?, epsilon })
    }

    /// Joins the layers under `prefix`, each named with its number of outputs, into one product.
    pub fn linear(&self, prefix: &str, layers: &[(&str, usize)], inputs: usize) -> Result<Linear, String> {
        let (mut parts, mut bias) = (Vec::new(), Vec::new());
        for &(layer, outputs) in layers {
            parts.push((bias.len(), self.tensor(&format!("{prefix}{layer}.weight"), &[outputs, inputs])?));
            bias.extend(self.bias(&format!("{prefix}{layer}"), outputs)?.unwrap_or_else(|| vec![0.0; outputs]));
        }
        let row = |output: usize, out: &mut [f32]| {
            let (first, tensor) = &parts[parts.partition_point(|&(first, _)| first <= output) - 1];
            read(tensor, (output - first) * inputs, out);
        };
        Linear::new(bias.len(), inputs, &bias, row).ok_or_else(|| not_numbers(prefix))
    }

    /// A table of embeddings, kept in 16 bits.
    pub fn table(&self, layer: &str, rows: usize, width: usize) -> Result<Linear<i16>, String> {
        let tensor = self.tensor(&format!("{layer}.weight"), &[rows, width])?;
        Linear::new(rows, width, &[], |row, out| read(&tensor, row * width, out)).ok_or_else(|| not_numbers(layer))
    }

    /// A convolution, kept in 16 bits since every later layer inherits its error.
    pub fn convolution(&self, layer: &str, [outputs, channels, taps]: [usize; 3]) -> Result<Linear<i16>, String> {
        let weights = self.values(&format!("{layer}.weight"), &[outputs, channels, taps])?;
        let row = |output: usize, out: &mut [f32]| {
            for (index, out) in out.iter_mut().enumerate() {
                *out = weights[(output * channels + index % channels) * taps + index / channels];
            }
        };
        let bias = self.bias(layer, outputs)?.unwrap_or_default();
        Linear::new(outputs, channels * taps, &bias, row).ok_or_else(|| not_numbers(layer))
    }
}

fn not_numbers(layer: &str) -> String {
    format!("{} holds values that are not numbers", layer.trim_end_matches('.'))
}
