package survey

import (
	"context"

	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// Plan surveys each effect of p. A file that lies beneath two of them is counted
// for the one that reaches it first.
func Plan(ctx context.Context, p *plan.Plan, o Options) []*Report {
	reports := make([]*Report, len(p.Effects))
	first := map[string]int{}
	limit, total := o.MaxFiles, int64(0)
	for i, e := range p.Effects {
		reports[i] = &Report{}
		if _, repeated := first[e.Path]; repeated {
			continue
		}
		if j, nested := nearest(first, p, e.Path); nested && p.Effects[j].Kind != plan.Overwrite {
			continue
		}
		first[e.Path] = i
		if limit > 0 && total > limit && e.Stat.IsDir() {
			reports[i].Partial = true
			continue
		}
		reports[i] = Run(ctx, e.Path, e.Stat, o)
		total += reports[i].Files
	}
	whole := make([]Tally, len(reports))
	for i, r := range reports {
		whole[i] = r.Tally
	}
	for path, i := range first {
		if j, nested := nearest(first, p, path); nested && j > i {
			reports[j].Files, reports[j].Bytes = max(0, reports[j].Files-whole[i].Files), max(0, reports[j].Bytes-whole[i].Bytes)
		}
	}
	return reports
}

// nearest finds the effect on the closest folder above path.
func nearest(effects map[string]int, p *plan.Plan, path string) (int, bool) {
	for path != "/" {
		path, _ = fsys.Split(path)
		if i, ok := effects[path]; ok && p.Effects[i].Stat.IsDir() {
			return i, true
		}
	}
	return 0, false
}
