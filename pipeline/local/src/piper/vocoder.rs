//! Runs the HiFi-GAN half of a Piper graph a window at a time, on our own kernels.
//!
//! It is only convolutions, so a window needs little around it, and comes out as it would from the whole phrase.

use std::collections::HashMap;
use std::ops::Range;

use rten_onnx::onnx::{DataType, GraphProto, NodeProto, TensorProto};
use rten_simd::SimdUnaryOp;

use crate::nn::{Linear, add};

/// Moments of one signal. They may reach past its ends, where convolutions read zeros.
type Span = Range<isize>;

enum Op {
    Convolve(Convolution),
    LeakyRelu(f32),
    Scale(f32),
    Add(usize),
    Tanh,
}

/// A transposed convolution is a plain one that writes `upsample` moments for each that it reads.
struct Convolution {
    weights: Linear<i16>,
    taps: usize,
    dilation: usize,
    /// How far back the first tap reads.
    behind: isize,
    upsample: isize,
    /// The moments cut from the start of the output.
    cropped: isize,
}

/// Step `n` makes signal `n + 1`. Signal 0 is the input.
struct Step {
    op: Op,
    input: usize,
}

#[derive(Clone, Copy)]
struct Shape {
    channels: usize,
    /// Moments for each frame of the input.
    rate: isize,
}

/// Turns latent frames into samples.
pub struct Vocoder {
    /// The graph's name for its input.
    pub input: String,
    steps: Vec<Step>,
    shapes: Vec<Shape>,
}

fn floats(tensor: &TensorProto) -> Option<Vec<f32>> {
    (tensor.data_type == Some(DataType::FLOAT)).then(|| match &tensor.raw_data {
        Some(raw) => raw.borrow().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect(),
        None => tensor.float_data.clone(),
    })
}

impl Convolution {
    fn read(node: &NodeProto, constants: &HashMap<&str, &TensorProto>, input: Shape) -> Option<(Self, Shape)> {
        let setting = |name: &str, default: usize| {
            let found = node.attribute.iter().find(|attribute| attribute.name.as_deref() == Some(name));
            found.and_then(|a| a.ints.first().copied().or(a.i)).map_or(default, |value| value as u16 as usize)
        };
        let (dilation, stride, pad) = (setting("dilations", 1), setting("strides", 1), setting("pads", 0));
        let tensor = constants.get(node.input.get(1)?.as_str())?;
        let [a, b, width] = <[i64; 3]>::try_from(&tensor.dims[..]).ok()?.map(|size| size as u16 as usize);
        let values = floats(tensor).filter(|values| !values.is_empty() && values.len() == a * b * width)?;
        let bias = node.input.get(2).map_or(Some(Vec::new()), |name| floats(constants.get(name.as_str())?))?;
        let transposed = node.op_type.as_deref() == Some("ConvTranspose");
        let (inputs, outputs) = if transposed { (a, b) } else { (b, a) };
        let keeps_length = match transposed {
            true => dilation == 1 && width.is_multiple_of(stride) && width == stride + 2 * pad,
            false => stride == 1 && (width - 1) * dilation == 2 * pad,
        };
        if !keeps_length || inputs != input.channels || !inputs.is_multiple_of(2) {
            return None;
        }
        let taps = width / stride;
        let row = |output: usize, row: &mut [f32]| {
            for (index, weight) in row.iter_mut().enumerate() {
                let (tap, channel) = (index / inputs, index % inputs);
                *weight = values[match transposed {
                    true => {
                        (channel * outputs + output % outputs) * width + output / outputs + (taps - 1 - tap) * stride
                    }
                    false => (output * inputs + channel) * width + tap,
                }];
            }
        };
        let weights = Linear::new(outputs * stride, inputs * taps, &bias.repeat(stride), row)?;
        let (behind, cropped) = if transposed { (taps as isize - 1, pad as isize) } else { (pad as isize, 0) };
        let upsample = stride as isize;
        let shape = Shape { channels: outputs, rate: input.rate.checked_mul(upsample)? };
        Some((Self { weights, taps, dilation, behind, upsample, cropped }, shape))
    }

    /// The input that `output` depends on.
    fn reads(&self, output: &Span) -> Span {
        let [first, last] = [output.start, output.end - 1].map(|at| (at + self.cropped) / self.upsample - self.behind);
        first..last + ((self.taps - 1) * self.dilation) as isize + 1
    }
}

impl Vocoder {
    /// Finds the vocoder in a voice's graph. `None` if it is not one that we know, as in a voice of several speakers.
    pub fn find(graph: &GraphProto) -> Option<Self> {
        let is = |node: &NodeProto, op: &str| node.op_type.as_deref() == Some(op);
        let source = |node: &NodeProto| graph.node.iter().find(|other| other.output.first() == node.input.first());
        let first = source(source(graph.node.iter().find(|node| is(node, "ConvTranspose"))?)?)?;
        let mut constants: HashMap<_, _> =
            graph.initializer.iter().filter_map(|tensor| Some((tensor.name.as_deref()?, tensor))).collect();
        let inline = graph.node.iter().filter(|node| is(node, "Constant"));
        constants.extend(
            inline.filter_map(|node| Some((node.output.first()?.as_str(), node.attribute.first()?.t.as_ref()?))),
        );

        let input = first.input.first()?;
        let channels = *constants.get(first.input.get(1)?.as_str())?.dims.get(1)? as usize;
        let mut vocoder = Self { input: input.clone(), steps: Vec::new(), shapes: vec![Shape { channels, rate: 1 }] };
        let mut signals = HashMap::from([(input, 0)]);
        for node in &graph.node {
            let Some(&input) = node.input.first().and_then(|name| signals.get(name)) else { continue };
            let mut shape = vocoder.shapes[input];
            let op = match node.op_type.as_deref()? {
                "Conv" | "ConvTranspose" => {
                    let convolution;
                    (convolution, shape) = Convolution::read(node, &constants, shape)?;
                    Op::Convolve(convolution)
                }
                "LeakyRelu" => Op::LeakyRelu(node.attribute.first()?.f?),
                "Div" => Op::Scale(floats(constants.get(node.input.get(1)?.as_str())?)?.first()?.recip()),
                "Add" => Op::Add(*signals.get(node.input.get(1)?)?),
                "Tanh" => Op::Tanh,
                _ => return None,
            };
            let is_last = matches!(op, Op::Tanh);
            signals.insert(node.output.first()?, vocoder.shapes.len());
            vocoder.steps.push(Step { op, input });
            vocoder.shapes.push(shape);
            if is_last {
                return (shape.channels == 1).then_some(vocoder);
            }
        }
        None
    }

    /// The width of a latent frame.
    pub fn channels(&self) -> usize {
        self.shapes[0].channels
    }

    /// The samples for the frames `window` of `latent`, which has a row for each frame.
    pub fn run(&self, latent: &[f32], window: Range<usize>) -> Vec<f32> {
        let (frames, last) = ((latent.len() / self.channels()) as isize, self.steps.len());
        let clip = |span: &Span, signal: usize| span.start.max(0)..span.end.min(frames * self.shapes[signal].rate);

        // Backwards: how much of each signal the window depends on, and the last step to read it.
        let (mut spans, mut last_reader) = (vec![None::<Span>; last + 1], vec![0; last + 1]);
        spans[last] =
            Some(window.start as isize * self.shapes[last].rate..window.end as isize * self.shapes[last].rate);
        for (index, step) in self.steps.iter().enumerate().rev() {
            let Some(span) = spans[index + 1].clone() else { continue };
            let (read, other) = match &step.op {
                Op::Convolve(convolution) => (clip(&convolution.reads(&span), step.input), None),
                Op::Add(other) => (span, Some(*other)),
                _ => (span, None),
            };
            for signal in other.into_iter().chain([step.input]) {
                let known = spans[signal].take().unwrap_or(read.clone());
                spans[signal] = Some(known.start.min(read.start)..known.end.max(read.end));
                last_reader[signal] = last_reader[signal].max(index);
            }
        }

        let mut signals = vec![Vec::new(); last + 1];
        for (index, step) in self.steps.iter().enumerate() {
            let Some(span) = &spans[index + 1] else { continue };
            let part = |signal: usize, span: &Span| {
                let (values, start) = match (signal, &spans[signal]) {
                    (1.., Some(held)) => (&signals[signal][..], held.start),
                    _ => (latent, 0),
                };
                &values[(span.start - start) as usize * self.shapes[signal].channels..]
                    [..span.len() * self.shapes[signal].channels]
            };
            let out = match &step.op {
                Op::Convolve(convolution) => {
                    let Convolution { weights, taps, dilation, cropped, upsample, .. } = convolution;
                    let (wanted, channels) = (convolution.reads(span), self.shapes[step.input].channels);
                    let held = clip(&wanted, step.input);
                    let [before, after] =
                        [held.start - wanted.start, wanted.end - held.end].map(|n| n as usize * channels);
                    let mut out = weights.convolve(
                        &weights.quantize(before, part(step.input, &held), after),
                        *taps,
                        *dilation,
                        1,
                    );
                    let channels = self.shapes[index + 1].channels;
                    out.drain(..((span.start + cropped) % upsample) as usize * channels);
                    out.truncate(span.len() * channels);
                    out
                }
                Op::LeakyRelu(slope) => {
                    part(step.input, span).iter().map(|&x| if x > 0.0 { x } else { x * slope }).collect()
                }
                Op::Scale(factor) => part(step.input, span).iter().map(|x| x * factor).collect(),
                Op::Add(other) => {
                    let mut sum = part(step.input, span).to_vec();
                    add(&mut sum, part(*other, span));
                    sum
                }
                Op::Tanh => {
                    let mut out = part(step.input, span).to_vec();
                    rten_vecmath::Tanh {}.map_mut(&mut out);
                    out
                }
            };
            signals[index + 1] = out;
            // Freed early, so that the next step reuses memory that is still in the cache.
            (0..=index).filter(|&signal| last_reader[signal] == index).for_each(|signal| signals[signal] = Vec::new());
        }
        signals.swap_remove(last)
    }
}
