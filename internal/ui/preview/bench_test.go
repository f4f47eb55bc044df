package preview_test

import (
	"fmt"
	"os"
	"os/exec"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/ui/preview"
)

// bigShow plans the removal of a show of empty files, perFolder to a folder. Every
// other name is a frame, and the rest fold into nothing. Set TMPDIR to a tmpfs.
func bigShow(b *testing.B, files, perFolder int) (string, []*effect.Plan) {
	w := newWorld(b, b.TempDir())
	dir := w.dir + "/show/ts2"
	for i := range files {
		if folder := i / perFolder; perFolder < files && i%perFolder == 0 {
			dir = fmt.Sprintf("%s/show/ts2/seq%d/shot%d", w.dir, folder/50, folder)
		}
		if i%perFolder == 0 {
			testenv.Must(b, os.MkdirAll(dir, 0o755))
		}
		testenv.Must(b, os.WriteFile(fmt.Sprintf([]string{"%s/beauty.%d.exr", "%s/take%d-final.ma"}[i%2], dir, i), nil, 0o644))
	}
	return w.dir + "/show/ts2", []*effect.Plan{w.plan(b, "rm", "-r", "show/ts2")}
}

func timed(job func()) float64 {
	start := time.Now()
	job()
	return time.Since(start).Seconds()
}

func whole(b *testing.B, plans []*effect.Plan) float64 {
	return timed(func() { preview.Start(b.Context(), plans, preview.Options{Caller: account.Self()}).Final(b.Context()) })
}

func BenchmarkScanAgainstDu(b *testing.B) {
	testenv.Need(b, "du")
	dir, plans := bigShow(b, 100_000, 100)
	var ours, theirs float64
	for b.Loop() {
		ours += whole(b, plans)
		theirs += timed(func() { testenv.Must(b, exec.Command("du", "-s", dir).Run()) })
	}
	b.ReportMetric(ours/theirs, "x-du")
}

func BenchmarkFirstPreviewAgainstTenFiles(b *testing.B) {
	_, small := bigShow(b, 10, 10)
	_, large := bigShow(b, 100_000, 100)
	first := func(plans []*effect.Plan) float64 {
		var live *preview.Live
		seconds := timed(func() {
			live = preview.Start(b.Context(), plans, preview.Options{Caller: account.Self()})
			live.Preview()
		})
		live.Stop()
		time.Sleep(10 * time.Millisecond) // lets its workers end
		return seconds
	}
	var ours, theirs float64
	for b.Loop() {
		ours, theirs = ours+first(large), theirs+first(small)
	}
	b.ReportMetric(ours/theirs, "x-10-files")
	b.ReportMetric(ours/float64(b.N)*1e3, "ms-first")
}

func BenchmarkMillionAgainstHundredThousand(b *testing.B) {
	for name, perFolder := range map[string]int{"tree": 100, "one-folder": 1_000_000} {
		b.Run(name, func(b *testing.B) {
			_, small := bigShow(b, 100_000, perFolder)
			_, large := bigShow(b, 1_000_000, perFolder)
			var ours, theirs float64
			for b.Loop() {
				ours, theirs = ours+whole(b, large), theirs+whole(b, small)
			}
			b.ReportMetric(ours/theirs, "x-100k")
			// The runtime never unmaps, so this bounds the peak from above.
			mapped := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
			metrics.Read(mapped)
			b.ReportMetric(float64(mapped[0].Value.Uint64())/1e6, "MB")
		})
	}
}
