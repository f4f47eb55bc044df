package shellinit_test

import (
	"os"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/admin/shellinit"
	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// load is how each shell's start-up file loads the hook.
func load(shell string) string {
	switch shell {
	case "tcsh":
		return "eval \"`cat ~/hook`\"\n"
	case "fish":
		return "cat ~/hook | source\n"
	}
	return "eval \"$(cat ~/hook)\"\n"
}

// alias is the line that makes name mean `name -i`.
func alias(shell, name string) string {
	if shell == "tcsh" || shell == "fish" {
		return "alias " + name + " '" + name + " -i'\n"
	}
	return "alias " + name + "='" + name + " -i'\n"
}

func eachShell(t *testing.T, test func(t *testing.T, shell string)) {
	for _, shell := range shellinit.Shells() {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			testenv.Need(t, shell)
			test(t, shell)
		})
	}
}

func writeHook(t *testing.T, e *testenv.Env, shell, links string) {
	e.Write(e.Home+"/hook", e.Run("rmguard", "init", shell, "--links", links).Want(t, 0).Stdout)
}

func TestLinksComeFirstOnce(t *testing.T) {
	eachShell(t, func(t *testing.T, shell string) {
		e := testenv.New(t)
		links := e.Path("a  b'c\"d$(touch x)`touch y`!!e\\\\f*[g]{h,i};#~\\'é")
		writeHook(t, e, shell, links)
		strict, prepend := "set -eu\n", "PATH=/new:$PATH\n"
		switch shell {
		case "tcsh":
			strict, prepend = "set backslash_quote\n", "set path = ( /new $path:q )\n"
		case "fish":
			strict, prepend = "", "set PATH /new $PATH\n"
		}
		script := e.Write("script", load(shell)+strict+load(shell)+prepend+"source ~/hook\nprintenv PATH\n")
		if shell == "bash" || shell == "zsh" {
			e.Setenv("PATH", os.Getenv("PATH")+":"+links+":"+links)
		} else {
			e.Setenv("PATH", os.Getenv("PATH"))
		}
		got := e.Run(shell, script).Want(t, 0)
		if !strings.HasPrefix(got.Stdout, links+":/new:") || strings.Count(got.Stdout, links) != 1 || strings.Count(got.Stdout, "\n") != 1 || got.Stderr != "" {
			t.Errorf("got %+v", got)
		}
		if e.Exists("x") || e.Exists("y") {
			t.Error("the folder's name was run")
		}
	})
}

func TestBashTextIsPlainShToo(t *testing.T) {
	e := testenv.New(t)
	writeHook(t, e, "bash", "/links")
	for path, want := range map[string]string{"": "/links", "/links": "/links", "/a::/links:/b": "/links:/a::/b"} {
		if got := e.Sh(`set -u; PATH=`+path+`; . ~/hook; echo "$PATH"`).Want(t, 0).Stdout; got != want+"\n" {
			t.Errorf("PATH=%s became %s", path, got)
		}
	}
}

func TestInitCommand(t *testing.T) {
	e := testenv.New(t)
	if got := e.Run("rmguard", "init", "bash").Want(t, 0, "'"+e.Links+"'"); got.Stderr != "" {
		t.Errorf("not silent: %s", got.Stderr)
	}
	e.Run("rmguard", "init").Want(t, 2, "bash, zsh, tcsh, fish")
	e.Run("rmguard", "init", "ksh").Want(t, 2, "'ksh'", "bash, zsh, tcsh, fish")
	e.Run("rmguard", "init", "zsh", "--links", "/a:b").Want(t, 2, "colon")
	e.Sh("mkdir bin; cp "+e.Bin+" bin; bin/rmguard init fish").Want(t, 0, "are not guarded")
}
