package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

func median(figures []float64) float64 {
	if len(figures) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(figures))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// leads returns, for each round, how many times better ours is than the best of the rivals in that round.
func leads(ours []float64, rivals [][]float64, rate bool) []float64 {
	ratios := make([]float64, len(ours))
	for round, figure := range ours {
		var against []float64
		for _, rival := range rivals {
			if rate {
				against = append(against, figure/rival[round])
			} else {
				against = append(against, rival[round]/figure)
			}
		}
		ratios[round] = slices.Min(against)
	}
	return ratios
}

func spread(ratios []float64) string {
	return fmt.Sprintf("%.2f× (%.2f–%.2f)", median(ratios), slices.Min(ratios), slices.Max(ratios))
}

// report prints a Markdown table of medians, and of Postern's lead over any rivals and baseline.
func (s scene) report(out io.Writer, rounds int) {
	head := []string{""}
	for _, c := range s.contenders {
		head = append(head, c.name)
	}
	if slices.ContainsFunc(s.contenders, func(c *contender) bool { return c.rival }) {
		head = append(head, "Lead", "Lead, structured")
	}
	if slices.ContainsFunc(s.contenders, func(c *contender) bool { return c.baseline }) {
		head = append(head, "Lead over baseline")
	}
	fmt.Fprintf(out, "%s, medians of %d rounds\n\n| %s |\n|%s\n", s.title, rounds, strings.Join(head, " | "), strings.Repeat("---|", len(head)))
	english := message.NewPrinter(language.English)
	for i, l := range s.lines {
		cells := []string{l.label}
		var ours, rivals, baseline [][]float64
		for _, c := range s.contenders {
			figure, format := median(c.figures[i]), "%.0f"
			if figure < 100 {
				format = "%.1f"
			}
			cells = append(cells, english.Sprintf(format, figure))
			switch {
			case c.rival:
				rivals = append(rivals, c.figures[i])
			case c.baseline:
				baseline = append(baseline, c.figures[i])
			default:
				ours = append(ours, c.figures[i])
			}
		}
		for _, figures := range ours {
			if len(rivals) > 0 {
				cells = append(cells, spread(leads(figures, rivals, l.rate)))
			}
		}
		if len(baseline) > 0 {
			cells = append(cells, spread(leads(ours[0], baseline, l.rate)))
		}
		if median(ours[0]) > 0 { // or this system cannot tell
			fmt.Fprintf(out, "| %s |\n", strings.Join(cells, " | "))
		}
	}
	fmt.Fprintln(out)
}
