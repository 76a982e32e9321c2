package main

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/replay"
)

const summaryHeading = `| Load | Target | Within the goals | Cost | Cheapest rival at that attainment | Fixed size for 95% | Late | Least late rival at that cost |
|---|--:|--:|--:|---|--:|--:|---|`

func printRow(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

// number is empty for a figure that no run reached.
func number(value float64, decimals int) string {
	if math.IsInf(value, 1) {
		return ""
	}
	return fmt.Sprintf("%.*f", decimals, value)
}

// best finds the rival with the lowest figure. The fixed size is no autoscaler, and is reported apart.
func (o outcome) best(figure func(*trial) float64) (name string, least float64) {
	name, least = "none", math.Inf(1)
	for _, t := range o.rivals {
		if value := figure(t); value < least && t.name != fixedName {
			name, least = t.name, value
		}
	}
	return name, least
}

func (o outcome) cheapestRival() (name string, cost float64) {
	return o.best(func(t *trial) float64 { return t.costAt(o.ours.Judged.Attainment()) })
}

// fixedCost is that of the smallest whole size with the usual attainment.
func (o outcome) fixedCost() float64 {
	for _, t := range o.rivals {
		if i := t.cheapestWith(judged, usualShare); t.name == fixedName && i >= 0 {
			return t.runs[i].judged.Cost()
		}
	}
	return math.Inf(1)
}

func (o outcome) printSummary() {
	ours := o.ours.Judged
	cheapest, cost := o.cheapestRival()
	leastLate, late := o.best(func(t *trial) float64 { return t.lateAt(ours.Cost()) })
	if !math.IsInf(late, 1) {
		leastLate = percent(late) + " " + leastLate
	}
	printRow(o.name, number(o.ours.Target, 0), percent(ours.Attainment()), number(ours.Cost(), 2),
		strings.TrimSpace(number(cost, 2)+" "+cheapest), number(o.fixedCost(), 2), percent(ours.Late()), leastLate)
}

// fullTable has a row for each rule on each load, in each way that its constant is chosen.
func fullTable(outcomes []outcome) []byte {
	rows := [][]string{{"load", "cap", "rule", "setting", "constant", "within_goals_percent", "cost", "late_percent", "mean_pods"}}
	for _, o := range outcomes {
		ours := o.ours.Judged
		add := func(rule, setting string, figures ...string) {
			rows = append(rows, slices.Concat([]string{o.name, fmt.Sprint(o.terms.Max), rule, setting}, figures))
		}
		add("gpu_demand", "advised", o.figures(o.ours.Target, ours)...)
		for _, t := range o.rivals {
			addRun := func(setting string, i int) {
				if i >= 0 {
					add(t.name, setting, o.figures(t.runs[i].constant, t.runs[i].judged)...)
				}
			}
			addRun("as shipped", slices.IndexFunc(t.runs, func(r run) bool { return r.constant == t.shipped }))
			if o.drifts() {
				addRun("tuned on the first part", t.cheapestWith(firstPart, o.ours.WarmUp.Attainment()))
			}
			if t.name == fixedName {
				addRun("for 95%", t.cheapestWith(judged, usualShare))
			}
			addRun("best attainment", t.lowest(func(r run) float64 { return -r.judged.Attainment() }))
			add(t.name, "at our attainment", "", "", number(t.costAt(ours.Attainment()), 2), "", "")
			add(t.name, "at our cost", "", "", "", number(100*t.lateAt(ours.Cost()), 2), "")
		}
	}
	var file bytes.Buffer
	exitOn(csv.NewWriter(&file).WriteAll(rows))
	return file.Bytes()
}

func (o outcome) figures(constant float64, t replay.Tally) []string {
	seconds := float64(len(o.trace.Load) - o.warmUp)
	return []string{fmt.Sprintf("%.3g", constant), number(100*t.Attainment(), 2), number(t.Cost(), 2), number(100*t.Late(), 2), number(t.PodSeconds/seconds, 2)}
}
