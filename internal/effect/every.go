package effect

import (
	"context"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/sys/walk"
)

// Every reports whether holds is true of path, which st describes, and of everything beneath it but stores.
// What cannot be read counts as false. holds is called concurrently, and no more once it has failed.
func Every(ctx context.Context, path string, st fsys.Stat, holds func(path string, st fsys.Stat) bool) bool {
	if !st.IsDir() {
		return holds(path, st)
	}
	ctx, fail := context.WithCancel(ctx)
	defer fail()
	err := walk.Walk(ctx, []string{path}, walk.Visitor[string]{
		Enter: func(d *walk.Dir[string]) bool {
			if d.Parent != nil && reserved.IsName(d.Name) {
				return false
			}
			if d.Data = d.Path(); !holds(d.Data, d.Stat) {
				fail()
			}
			return ctx.Err() == nil
		},
		Entries: func(d *walk.Dir[string], entries []walk.Entry) {
			for _, e := range entries {
				if !reserved.IsName(e.Name) && !holds(fsys.Join(d.Data, e.Name), e.Stat) {
					fail()
					return
				}
			}
		},
		Error: func(*walk.Dir[string], string, error) { fail() },
	})
	return err == nil && ctx.Err() == nil
}
