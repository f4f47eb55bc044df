package preview

import (
	"os"
	"slices"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// lostProtection tells of the first move after which the files are less protected than they are now.
func (s *stakes) lostProtection() string {
	for _, e := range s.effects {
		lost := e.LostRules()
		if len(lost) == 0 {
			continue
		}
		to := text.Word(e.To)
		switch {
		case len(e.HitsAfter) == 0:
			return "this moves files out of protection: at " + to + " an rm would be final"
		case !slices.ContainsFunc(e.HitsAfter, func(h policy.Hit) bool { return !h.Disposable }):
			return "this moves files out of protection: at " + to + " they are disposable, and anyone may remove them unasked"
		}
		return "this moves files out of the protection of " + text.Safe(lost[0].Rule.Source.String()) + ", which does not guard " + to
	}
	return ""
}

// findDanglingLinks tells of the links beside the targets that work now, and would lead nowhere afterwards.
func (l *Live) findDanglingLinks() string {
	if l.options.Grant != "" {
		return "" // the folder itself stays
	}
	leaving, folders := map[string]effect.Kind{}, map[string]bool{}
	for _, e := range l.stakes.effects {
		// A name that another file takes over goes on working.
		if e.Kind != effect.Overwrite && !l.stakes.arriving[e.Path] && e.Name == "" {
			dir, _ := fsys.Split(e.Path)
			leaving[e.Path], folders[dir] = e.Kind, true
		}
	}
	var links []string
	for dir := range folders {
		for _, link := range l.linksIn(dir) {
			if _, goesToo := leaving[link]; !goesToo && dependsOn(link, leaving) {
				links = append(links, link)
			}
		}
	}
	if len(links) == 0 {
		return ""
	}
	first := slices.Min(links)
	_, name := fsys.Split(first)
	target, _ := os.Readlink(first)
	example := text.Word(name) + " -> " + text.Word(target)
	if len(links) == 1 {
		return "the link " + example + " will dangle"
	}
	return text.Count(int64(len(links))) + " links will dangle, such as " + example
}

// linksIn lists the links in dir, and the entries whose type the file system does not tell.
func (l *Live) linksIn(dir string) (links []string) {
	fd, err := fsys.OpenDir(dir)
	if err != nil {
		return nil
	}
	defer fsys.Close(fd)
	_ = fsys.EachEntry(fd, make([]byte, 32<<10), func(e fsys.Dirent) bool {
		if e.Type == 0 || (fsys.Stat{Mode: e.Type}).IsLink() {
			links = append(links, fsys.Join(dir, e.Name))
		}
		return l.ctx.Err() == nil
	})
	return links
}

// dependsOn reports whether link works, and leads to or through one of the paths that leave.
func dependsOn(link string, leaving map[string]effect.Kind) bool {
	dir, name := fsys.Split(link)
	passes := false
	_, err := fsys.FollowLinks(dir, name, func(path, _ string) (string, error) {
		kind, leaves := leaving[path]
		goes := leaves && kind != effect.Empty
		passes = passes || goes || beneathAny(path, leaving)
		if st, err := fsys.Lstat(path); err != nil || !st.IsLink() {
			return "", err
		}
		return os.Readlink(path)
	})
	return err == nil && passes
}
