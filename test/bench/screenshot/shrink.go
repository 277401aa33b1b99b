package main

import (
	"bytes"
	"cmp"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"maps"
	"slices"
)

// shrink reduces a PNG to 256 colours. A page has few others than those of the edges of its letters.
func shrink(picture []byte) ([]byte, error) {
	original, err := png.Decode(bytes.NewReader(picture))
	if err != nil {
		return nil, err
	}
	bounds := original.Bounds()
	pixels := map[color.Color]int{}
	for y := range bounds.Dy() {
		for x := range bounds.Dx() {
			pixels[original.At(x, y)]++
		}
	}
	// Each colour that is added is the one whose pixels are worst off without it.
	colors := slices.Collect(maps.Keys(pixels))
	loss := map[color.Color]int{}
	for _, c := range colors {
		loss[c] = pixels[c] * distance(color.Black, color.White)
	}
	var palette color.Palette
	for len(palette) < min(256, len(colors)) {
		added := slices.MaxFunc(colors, func(a, b color.Color) int { return cmp.Compare(loss[a], loss[b]) })
		palette = append(palette, added)
		for _, c := range colors {
			loss[c] = min(loss[c], pixels[c]*distance(c, added))
		}
	}
	reduced := image.NewPaletted(bounds, palette)
	draw.Draw(reduced, bounds, original, bounds.Min, draw.Src)
	var encoded bytes.Buffer
	err = (&png.Encoder{CompressionLevel: png.BestCompression}).Encode(&encoded, reduced)
	return encoded.Bytes(), err
}

func distance(a, b color.Color) int {
	square := func(x, y uint32) int { return (int(x) - int(y)) * (int(x) - int(y)) }
	ar, ag, ab, _ := a.RGBA()
	br, bg, bb, _ := b.RGBA()
	return square(ar, br) + square(ag, bg) + square(ab, bb)
}
