package trash

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/sys/walk"
	"github.com/rmguard/rmguard/internal/text"
)

// File is one file in the trash, under the path that it had.
type File struct {
	Path  text.Name `json:"path"`
	Bytes int64     `json:"bytes"`
}

// Contents lists the files that op holds from path or beneath it, in order.
func (op *Operation) Contents(ctx context.Context, path string) []File {
	files := []File{}
	var mu sync.Mutex
	add := func(was string, st fsys.Stat) {
		if fsys.Within(was, path) {
			mu.Lock()
			defer mu.Unlock()
			files = append(files, File{text.Name(was), st.Size})
		}
	}
	for _, it := range op.Items {
		if !it.Holds() || !overlap(string(it.Path), path) {
			continue
		}
		top := op.Location(it)
		if st, err := fsys.Lstat(top); err == nil && !st.IsDir() {
			add(string(it.Path), st)
			continue
		}
		_ = walk.Walk(ctx, []string{top}, walk.Visitor[string]{
			Enter: func(d *walk.Dir[string]) bool {
				if d.Data = string(it.Path); d.Parent != nil {
					d.Data = fsys.Join(d.Parent.Data, d.Name)
				}
				return d.Parent == nil || (overlap(d.Data, path) && !reserved.IsName(d.Name))
			},
			Entries: func(d *walk.Dir[string], entries []walk.Entry) {
				for _, e := range entries {
					add(fsys.Join(d.Data, e.Name), e.Stat)
				}
			},
		})
	}
	slices.SortFunc(files, func(a, b File) int { return cmp.Compare(a.Path, b.Path) })
	return files
}
