package flow

import (
	"strings"

	"github.com/rmguard/rmguard/internal/lint/sym"
	"github.com/rmguard/rmguard/internal/shell/program"
)

func (p *path) rsync(c command) result {
	call, copies := program.ParseRsync(flats(c.args))
	if !copies {
		return p.external(c)
	}
	dest := c.args[call.Destination]
	for _, f := range c.pick(call.Sources) {
		p.aside(func(q *path) {
			from, to := q.local(f.value), q.local(dest.value)
			if from.Len() == 0 || to.Len() == 0 {
				return
			}
			if call.RemovesSources {
				q.report(Target{Site: c.site(f), Tool: "rsync --remove-source-files", Path: contents(from), Recursive: true})
			}
			if !call.Deletes {
				return
			}
			// Without a slash at its end, the source is mirrored as a folder inside the destination.
			if !strings.HasSuffix(from.Flat(), "/") && removable(from) {
				name := from.Base()
				if name.IsAbsolute() {
					name = sym.New(sym.Traits{Origin: sym.Plain, Label: "...", Relative: true})
				}
				to = to.Beneath(name.Without(sym.Blank).Without(sym.Split))
			}
			q.report(Target{Site: c.site(dest), Tool: "rsync --delete", Path: contents(to), Recursive: true})
			q.report(Target{Site: c.site(f), Tool: "rsync --delete", Action: Mirror, Path: from, Recursive: true})
		})
	}
	return p.either()
}

// local resolves one of rsync's operands, and takes the host off it.
func (p *path) local(v sym.Value) sym.Value {
	v = p.Resolve(v)
	host, rest, remote := strings.Cut(v.Flat(), ":")
	switch {
	case !remote || strings.Contains(host, "/"):
		return v
	case strings.HasPrefix(rest, ":") || strings.HasPrefix(rest, "//"):
		return nil // a daemon's module
	}
	v = v.Slice(len(host)+1, v.Len())
	if v.IsAbsolute() {
		return v
	}
	return p.get("HOME").Beneath(v)
}
