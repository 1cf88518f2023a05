package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"quorill/jepsen/history"
)

// The plot's size, in the units of the template's viewBox.
const (
	plotWidth, plotHeight = 1000, 200
	buckets               = 250
)

type chart struct {
	Title          string
	Lines          []line
	Shades         []shade
	XTicks, YTicks []tick
}

type line struct{ Name, Class, Path string }

type tick struct {
	At    float64
	Label string
}

// A shade marks a fault. It has no label if there is no room for one.
type shade struct {
	X, Width, LabelY float64
	Label, Title     string
}

// path returns the SVG path of a line with a value from 0 to 1 for each bucket of time. NaN leaves a gap.
func path(value func(bucket int) float64) string {
	var b strings.Builder
	move := "M"
	for i := range buckets {
		if v := value(i); math.IsNaN(v) {
			move = "M"
		} else {
			fmt.Fprintf(&b, "%s%.1f %.1fh0", move, (float64(i)+0.5)*plotWidth/buckets, plotHeight*(1-min(1, max(0, v))))
			move = "L"
		}
	}
	return b.String()
}

// roundStep returns the distance between an axis's ticks: the least of 1, 2 or 5 times a power of ten with which n
// ticks cover span.
func roundStep(span float64, n int) float64 {
	for power := 1.0; ; power *= 10 {
		for _, step := range []float64{power, 2 * power, 5 * power} {
			if step*float64(n) >= span {
				return step
			}
		}
	}
}

// charts returns the charts of latency and throughput, which share a time axis on which the faults are shaded.
func (r Run) charts(faults []faultRow) []chart {
	x := func(at time.Duration) float64 { return plotWidth * float64(at) / float64(r.LoadEnd) }
	var frame chart
	step := roundStep(r.LoadEnd.Seconds(), 12)
	for at := 0.0; at <= r.LoadEnd.Seconds(); at += step {
		frame.XTicks = append(frame.XTicks, tick{plotWidth * at / r.LoadEnd.Seconds(), fmt.Sprint(at, " s")})
	}
	const letterWidth, rowHeight = 5.5, 11
	rowEnds := make([]float64, 4)
	for _, f := range faults {
		s := shade{X: x(f.Start), Width: x(f.End) - x(f.Start), Title: f.Name + ": " + f.Detail}
		row := slices.IndexFunc(rowEnds, func(end float64) bool { return end <= s.X })
		if row >= 0 {
			s.Label = f.Name
			s.LabelY = float64(-5 - rowHeight*row)
			rowEnds[row] = s.X + letterWidth*float64(1+len(f.Name))
		}
		frame.Shades = append(frame.Shades, s)
	}
	var byEnd [buckets][]*history.Op
	for _, op := range r.Ops {
		if bucket := int(x(op.End) * buckets / plotWidth); bucket < buckets {
			byEnd[bucket] = append(byEnd[bucket], op)
		}
	}
	return []chart{latency(frame, byEnd[:]), throughput(frame, byEnd[:], r.LoadEnd.Seconds()/buckets)}
}

func latency(c chart, byEnd [][]*history.Op) chart {
	c.Title = "Latency of successful calls that do not block"
	labels := []string{"0.1 ms", "1 ms", "10 ms", "100 ms", "1 s", "10 s"}
	decades := float64(len(labels) - 1)
	for i, label := range labels {
		c.YTicks = append(c.YTicks, tick{plotHeight * (1 - float64(i)/decades), label})
	}
	quantile := func(q float64) string {
		return path(func(bucket int) float64 {
			var seconds []float64
			for _, op := range byEnd[bucket] {
				if op.Outcome == history.OK && op.Block == 0 {
					seconds = append(seconds, (op.End - op.Start).Seconds())
				}
			}
			slices.Sort(seconds)
			if seconds == nil {
				return math.NaN()
			}
			return math.Log10(seconds[int(q*float64(len(seconds)-1))]/0.0001) / decades
		})
	}
	c.Lines = []line{{"median", "ok", quantile(0.5)}, {"maximum", "unknown", quantile(1)}}
	return c
}

func throughput(c chart, byEnd [][]*history.Op, bucketSeconds float64) chart {
	const steps = 4
	c.Title = "Calls per second"
	busiest := slices.MaxFunc(byEnd, func(a, b []*history.Op) int { return len(a) - len(b) })
	step := roundStep(float64(len(busiest))/bucketSeconds, steps)
	for i := range steps + 1 {
		c.YTicks = append(c.YTicks, tick{plotHeight * (1 - float64(i)/steps), fmt.Sprint(step * float64(i))})
	}
	for _, outcome := range []history.Outcome{history.OK, history.Failed, history.Unknown} {
		c.Lines = append(c.Lines, line{string(outcome), string(outcome), path(func(bucket int) float64 {
			calls := slices.DeleteFunc(slices.Clone(byEnd[bucket]), func(op *history.Op) bool {
				return op.Outcome != outcome
			})
			if len(calls) == 0 && outcome != history.OK {
				return math.NaN()
			}
			return float64(len(calls)) / bucketSeconds / (step * steps)
		})})
	}
	return c
}
