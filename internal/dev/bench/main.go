// Command bench measures the built rmguard side by side with its baselines, and
// prints each ratio. It works only inside new temporary folders.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"time"
)

// A row is one comparison. Each side prepares what it needs, and returns the time of the work alone.
type row struct {
	name           string
	target         string
	pairs          int
	work, baseline func() time.Duration
}

func main() {
	dir := flag.String("dir", "/dev/shm", "`folder` in which to work; a tmpfs for the published figures")
	only := flag.String("run", "", "measure only the rows that match this `pattern`")
	peer := flag.String("peer", "", "also measure this other rm `program`, such as safe-rm")
	flag.Parse()
	if err := run(*dir, *only, *peer); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(dir, only, peer string) (err error) {
	pattern, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	l := &lab{}
	if l.dir, err = os.MkdirTemp(dir, "rmguard-bench-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(l.dir) }()
	if l.bin, err = os.MkdirTemp("", "rmguard-bench-"); err != nil {
		return err
	}
	defer func() {
		_ = os.RemoveAll(l.bin)
		if failure := recover(); failure != nil {
			err = fmt.Errorf("%v", failure)
		}
	}()
	l.setUp()
	fmt.Println("| Work | Ratio | Middle half | Target | Time | Baseline |\n|---|---|---|---|---|---|")
	for _, r := range l.rows(peer) {
		if pattern.MatchString(r.name) {
			r.measure()
		}
	}
	if l.peak > 0 {
		fmt.Printf("\nPeak memory for 1,000,000 files: %d MB\n", l.peak/1e6)
	}
	return nil
}

// measure runs the two sides in turn, swapping which goes first, and prints the median of the pairs' ratios.
func (r row) measure() {
	var ratios, works, baselines []float64
	for i := range r.pairs {
		var work, baseline time.Duration
		if i%2 == 0 {
			work, baseline = r.work(), r.baseline()
		} else {
			baseline, work = r.baseline(), r.work()
		}
		ratios = append(ratios, float64(work)/float64(baseline))
		works, baselines = append(works, work.Seconds()*1000), append(baselines, baseline.Seconds()*1000)
	}
	fmt.Printf("| %s | %.2f | %.2f to %.2f | %s | %.1f ms | %.1f ms |\n", r.name,
		quartile(ratios, 2), quartile(ratios, 1), quartile(ratios, 3), r.target, quartile(works, 2), quartile(baselines, 2))
}

func quartile(values []float64, n int) float64 {
	return slices.Sorted(slices.Values(values))[(len(values)-1)*n/4]
}
