package parse

import (
	"errors"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/shell/program"
	"github.com/rmguard/rmguard/internal/shell/shellword"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

func (st *step) cd(args []string) flow {
	physical := false
	for len(args) > 0 && program.IsOption(args[0]) {
		option := args[0]
		args = args[1:]
		if option == "--" {
			break
		}
		physical = option == "-P"
		if !physical && option != "-L" {
			return st.notFollowed(args)
		}
	}
	variable := "HOME"
	switch {
	case len(args) > 1 && st.state.Plain:
		return st.notFollowed(args)
	case len(args) > 1:
		return flow{failed: st.state}
	case len(args) == 1 && args[0] != "-":
		return st.changeTo(args[0], physical)
	case len(args) == 1:
		variable = "OLDPWD"
	}
	v := st.state.get(variable)
	if v.Unknown || len(v.Values) == 0 {
		return st.giveUp("$" + variable + " is not known")
	}
	return st.changeTo(v.Values[0], physical)
}

func (st *step) pushd(args []string) flow {
	namesFolder := len(args) == 1 && strings.IndexAny(args[0], "+-") != 0
	if !namesFolder || st.state.Plain || st.Dir == "" {
		return st.notFollowed(args)
	}
	f := st.changeTo(args[0], false)
	if f.ok != nil {
		f.ok.stack = append(slices.Clip(st.state.stack), st.state.pwd)
	}
	return f
}

func (st *step) popd(args []string) flow {
	// The person's shell may have a stack of its own.
	top := len(st.state.stack) - 1
	if len(args) > 0 || top < 0 {
		return st.notFollowed(args)
	}
	f := st.changeTo(st.state.stack[top], false)
	if f.ok != nil {
		f.ok.stack = st.state.stack[:top]
	}
	return f
}

// changeTo returns a new state on success, which the caller may still change.
func (st *step) changeTo(target string, physical bool) flow {
	candidates := []string{target}
	first, _, _ := strings.Cut(target, "/")
	if search := st.state.value("CDPATH"); search != "" && !slices.Contains([]string{"", ".", ".."}, first) {
		if strings.Contains(search, shellword.Opaque) {
			return st.giveUp("$CDPATH is not known")
		}
		candidates = nil
		for dir := range strings.SplitSeq(search+":", ":") {
			if dir != "" {
				dir += "/"
			}
			candidates = append(candidates, dir+target)
		}
	}
	for _, candidate := range candidates {
		if dir, pwd, ok := st.enter(candidate, physical); ok {
			old := st.state.get("PWD")
			s := st.state.with("OLDPWD", old).with("PWD", scalar(pwd, true))
			s.dir, s.pwd = dir, pwd
			return flow{ok: s}
		}
	}
	return flow{failed: st.state}
}

// enter tries a folder as bash does: first with ".." cancelling the name before
// it, even that of a link, and failing that as the kernel reads the path.
func (st *step) enter(target string, physical bool) (dir, pwd string, ok bool) {
	literal := st.absolute(target)
	if !physical {
		if pwd, ok = st.logical(target); ok {
			dir, ok = st.reach(pwd)
			return dir, pwd, ok
		}
		if st.state.Plain {
			st.fail("shells differ on this cd")
		}
	}
	dir, ok = st.reach(literal)
	return dir, dir, ok
}

func (st *step) logical(target string) (pwd string, ok bool) {
	if len(target) > 4096 {
		st.fail("so long a path is not followed")
		return "", false
	}
	pwd = st.state.pwd
	if path.IsAbs(target) {
		pwd = "/"
	}
	for name := range strings.SplitSeq(target, "/") {
		if name == ".." {
			if _, ok := st.reach(pwd); !ok {
				return "", false
			}
		}
		pwd = path.Join(pwd, name)
	}
	// Only a path with ".." can mean something else to the kernel.
	if strings.Contains(target, "..") {
		_, ok = st.reach(pwd)
		return pwd, ok || st.state.Plain
	}
	return pwd, true
}

func (st *step) reach(folder string) (dir string, ok bool) {
	st.sh.effort += 10
	if st.sh.effort > maxEffort {
		st.fail("it looks at too many folders")
		return "", false
	}
	st.Tested = append(st.Tested, folder)
	dir, err := fsys.Resolve(folder + "/.")
	if err == nil {
		err = fsys.At(dir+"/.", func(fd int, rest string) error { return fsys.Access(fd, rest, unix.X_OK) })
	}
	if st.User != "" && errors.Is(err, unix.EACCES) {
		st.fail(st.User + " may be able to enter a folder that you cannot")
	}
	return dir, err == nil
}
