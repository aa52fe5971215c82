package main

import "math"

// Net mirrors the PyTorch module in train.py. Its fields get the tensors
// blocks.0.conv.weight, blocks.0.norm.running_mean, head.bias and so on.
type Net struct {
	Blocks []Block
	Head   Linear
}

// Block is a convolution, batch norm, ReLU and 2x2 max pooling.
type Block struct {
	Conv Conv
	Norm BatchNorm
}

// Conv is nn.Conv2d with a 3x3 kernel and a padding of 1.
type Conv struct {
	Weight [][][3][3]float32 // output channel, input channel, row, column
	Bias   []float32
}

// BatchNorm is nn.BatchNorm2d after training.
type BatchNorm struct {
	Weight, Bias, RunningMean, RunningVar []float32
}

// Linear is nn.Linear.
type Linear struct {
	Weight [][]float32
	Bias   []float32
}

// A plane is one channel of an image, as rows of pixels.
type plane = [][]float32

func (n *Net) logits(image []plane, eps float32) []float32 {
	for _, block := range n.Blocks {
		image = block.apply(image, eps)
	}
	var features []float32
	for _, channel := range image {
		for _, row := range channel {
			features = append(features, row...)
		}
	}
	return n.Head.apply(features)
}

func (b *Block) apply(image []plane, eps float32) []plane {
	out := make([]plane, len(b.Conv.Weight))
	for c := range out {
		at := func(y, x int) float32 { return b.Norm.apply(c, b.Conv.at(image, c, y, x), eps) }
		for y := 0; y+1 < len(image[0]); y += 2 {
			var row []float32
			for x := 0; x+1 < len(image[0][y]); x += 2 {
				row = append(row, max(0, at(y, x), at(y, x+1), at(y+1, x), at(y+1, x+1)))
			}
			out[c] = append(out[c], row)
		}
	}
	return out
}

// at returns one pixel of one output channel.
func (c *Conv) at(image []plane, channel, y, x int) float32 {
	sum := c.Bias[channel]
	for in, kernel := range c.Weight[channel] {
		rows := image[in]
		for i := max(y-1, 0); i < min(y+2, len(rows)); i++ {
			for j := max(x-1, 0); j < min(x+2, len(rows[i])); j++ {
				sum += kernel[i-y+1][j-x+1] * rows[i][j]
			}
		}
	}
	return sum
}

func (n *BatchNorm) apply(channel int, v, eps float32) float32 {
	deviation := float32(math.Sqrt(float64(n.RunningVar[channel] + eps)))
	return (v-n.RunningMean[channel])/deviation*n.Weight[channel] + n.Bias[channel]
}

func (l *Linear) apply(in []float32) []float32 {
	out := make([]float32, len(l.Weight))
	for i, row := range l.Weight {
		out[i] = l.Bias[i]
		for j, weight := range row {
			out[i] += weight * in[j]
		}
	}
	return out
}
