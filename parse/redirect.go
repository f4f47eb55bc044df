package parse

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// redirected follows a statement's command together with its redirections.
func (sh shell) redirected(s *state, stmt *syntax.Stmt) (f flow) {
	call, simple := stmt.Cmd.(*syntax.CallExpr)
	if !simple && stmt.Cmd != nil && len(stmt.Redirs) == 0 {
		return sh.compound(s, stmt.Cmd)
	}
	st := sh.step(s, stmt)
	if stmt.Semicolon.IsValid() {
		st.Text = strings.TrimRight(st.Text[:max(0, len(st.Text)-1)], " \t")
	}
	if simple {
		st.Args = st.words(call.Args)
	}
	mayFail := false
	for _, r := range stmt.Redirs {
		mayFail = st.redirect(r) || mayFail
	}
	if simple {
		f = st.call(call.Assigns)
	} else {
		f = st.assigned()
		if stmt.Cmd != nil && f.ok != nil {
			f = sh.compound(f.ok, stmt.Cmd)
		}
	}
	if mayFail {
		// The command is then skipped.
		f.failed = join(f.failed, s)
	}
	return f
}

// redirect notes what r writes, and reports whether it might fail.
func (st *step) redirect(r *syntax.Redirect) (mayFail bool) {
	if r.N != nil && strings.HasPrefix(r.N.Value, "{") {
		st.fail("a redirection that sets a variable is not followed")
	}
	if st.state.Plain && (r.Op == syntax.RdrAll || r.Op == syntax.AppAll) {
		st.fail("&> under sh is not followed")
	}
	before := st.x.Unknown
	st.x.Unknown = ""
	defer func() { st.x.Unknown = before }()
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		st.one(r.Hdoc)
		return false
	case syntax.WordHdoc:
		st.one(r.Word)
		return false
	}
	names := st.words([]*syntax.Word{r.Word})
	switch {
	case r.Op == syntax.RdrIn || r.Op == syntax.DplIn:
		return len(names) != 1 || names[0] != "/dev/null"
	case st.x.Unknown != "":
		st.fail("the file that it writes is not known: " + st.x.Unknown)
	case st.state.Plain && (len(names) != 1 || len(st.x.Listed) > 0):
		st.fail("this redirection under sh is not followed")
	case len(names) != 1 || names[0] == "":
	case r.Op == syntax.DplOut && strings.Trim(strings.TrimSuffix(names[0], "-"), "0123456789") == "":
		return names[0] != "1" && names[0] != "2"
	case r.Op == syntax.AppOut || r.Op == syntax.AppAll:
		st.Appends = append(st.Appends, st.absolute(names[0]))
	default:
		st.Writes = append(st.Writes, st.absolute(names[0]))
	}
	return len(names) != 1 || names[0] != "/dev/null"
}
