package main

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"slices"
)

// The picture's measures, in pixels.
const (
	pictureWidth, rowHeight = 760, 24
	plotLeft, plotTop       = 210, 64
	pixelsPerDoubling       = 170
)

// picture shows each rival's cost at the attainment of gpu_demand, as a multiple of its cost.
func picture(outcomes []outcome) []byte {
	outcomes = slices.DeleteFunc(slices.Clone(outcomes), func(o outcome) bool { return !o.terms.Server.Batches() || o.rivals == nil })
	bottom := plotTop + rowHeight*len(outcomes)
	var svg bytes.Buffer
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }

	draw(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="13">`, pictureWidth, bottom+32)
	draw(`<rect width="100%%" height="100%%" fill="white"/>`)
	draw(`<text x="12" y="22" font-weight="bold">What each rival costs at the same attainment, if gpu_demand costs 1 (simulated)</text>`)
	draw(`<text x="12" y="42">A dot is a rival tuned in hindsight, and is orange if it is cheaper. A square is a fixed size.</text>`)
	for _, times := range []float64{0.5, 0.7, 1, 1.4, 2, 4} {
		color := "#ddd"
		if times == 1 {
			color = "black"
		}
		draw(`<path d="M%.0f %dV%d" stroke="%s"/>`, across(times), plotTop-8, bottom, color)
		draw(`<text x="%.0f" y="%d" text-anchor="middle">%g</text>`, across(times), bottom+18, times)
	}
	for i, o := range outcomes {
		y := plotTop + rowHeight*i + rowHeight/2
		draw(`<text x="12" y="%d">%s</text>`, y+4, html.EscapeString(o.name))
		for _, t := range o.rivals {
			times := t.costAt(o.ours.Judged.Attainment()) / o.ours.Judged.Cost()
			switch {
			case math.IsInf(times, 1):
			case t.name == fixedName:
				draw(`<rect x="%.0f" y="%d" width="10" height="10" fill="none" stroke="black"/>`, across(times)-5, y-5)
			case times < 1:
				draw(`<circle cx="%.0f" cy="%d" r="5" fill="#d55e00" opacity="0.7"/>`, across(times), y)
			default:
				draw(`<circle cx="%.0f" cy="%d" r="5" fill="#0072b2" opacity="0.7"/>`, across(times), y)
			}
		}
	}
	draw(`</svg>`)
	return svg.Bytes()
}

// across puts what is beyond the axis at its end.
func across(times float64) float64 {
	return plotLeft + pixelsPerDoubling*(1+math.Log2(max(0.5, min(4, times))))
}
