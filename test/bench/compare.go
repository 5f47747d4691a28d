// Package bench measures Bulkhead beside its peers. Run it with `make bench`.
//
// Only ratios within one run mean much on a shared machine, so contenders take
// turns, and each comparison reports medians, their spread and their ratio.
package bench

import (
	"fmt"
	"io"
	"os"
	"slices"
	"testing"
	"text/tabwriter"
	"time"

	"bulkhead/test/rig"
)

// Unit is what a Contender's samples are in.
type Unit string

// The units that Timed and Memory give.
const (
	Milliseconds Unit = "ms"
	MiB          Unit = "MiB"
)

// Contender is one side of a comparison.
type Contender struct {
	Name string
	// Sample measures once. It should also check that the work was done.
	Sample func() float64
}

// Timed is a Contender whose sample is the median time of a burst of steps.
// Steps under a millisecond need a burst, or each would pay for waking a
// process that slept through the others' turns. A slow contender's burst is cut
// short after a second.
func Timed(name string, burst int, step func()) Contender {
	return Contender{name, func() float64 {
		var times []float64
		for start := time.Now(); len(times) < burst && time.Since(start) < time.Second; {
			times = append(times, Time(step))
		}
		return quantile(times, 0.5)
	}}
}

// Time returns the milliseconds that step takes, for a Sample with untimed parts.
func Time(step func()) float64 {
	start := time.Now()
	step()
	return float64(time.Since(start)) / float64(time.Millisecond)
}

// Compare samples each contender once a round, after a round of warm-up, and
// prints a table. Ratios are the first contender over each of the others.
func Compare(b *testing.B, title string, unit Unit, rounds int, contenders ...Contender) {
	b.Helper()
	rig.Must(b, report(os.Stdout, title, unit, contenders, interleave(rounds, contenders)))
	b.ReportMetric(0, "ns/op") // The time of a whole comparison means nothing.
}

// interleave rotates who goes first, so that no contender always inherits the
// same neighbour's caches and garbage.
func interleave(rounds int, contenders []Contender) [][]float64 {
	samples := make([][]float64, len(contenders))
	for round := range rounds + 1 {
		for turn := range contenders {
			i := (round + turn) % len(contenders)
			if sample := contenders[i].Sample(); round > 0 {
				samples[i] = append(samples[i], sample)
			}
		}
	}
	return samples
}

func report(out io.Writer, title string, unit Unit, contenders []Contender, samples [][]float64) error {
	fmt.Fprintf(out, "\n%s (%d rounds)\n", title, len(samples[0]))
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\t\tmedian\tquartiles\t%s / this\n", contenders[0].Name)
	first := quantile(samples[0], 0.5)
	for i, contender := range contenders {
		median := quantile(samples[i], 0.5)
		fmt.Fprintf(table, "\t%s\t%.4g %s\t%.4g to %.4g\t%.3g\n", contender.Name,
			median, unit, quantile(samples[i], 0.25), quantile(samples[i], 0.75), first/median)
	}
	return table.Flush()
}

// quantile interpolates between the two nearest samples.
func quantile(samples []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	position := q * float64(len(sorted)-1)
	low := int(position)
	high := min(low+1, len(sorted)-1)
	return sorted[low] + (position-float64(low))*(sorted[high]-sorted[low])
}
