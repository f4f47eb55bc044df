package packaging_test

import (
	"os"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func hooks(t *testing.T, e *testenv.Env, action, prefix string) testenv.Result {
	t.Helper()
	return e.Run("sh", testenv.ModuleRoot(t)+"/packaging/hooks.sh", action, "user", prefix)
}

// installAt lays out the binary under test as an installation.
func installAt(t *testing.T, e *testenv.Env, prefix string) {
	t.Helper()
	e.Run("cp", "-R", strings.TrimSuffix(e.Bin, "/bin/rmguard"), prefix).Want(t, 0)
}

func TestRemovingHooksRestoresEveryByte(t *testing.T) {
	for name, setup := range map[string]string{
		"nothing there":    "",
		"empty files":      ": >.bashrc; : >.profile",
		"no final newline": `printf 'a=1' >.bashrc; printf 'b=2\n\n\n' >.profile`,
		"every login file": "echo a=1 | tee .bash_profile .bash_login .profile .tcshrc .cshrc .login",
		"odd bytes":        `printf '# caf\351 %%s \\n [*]\r\n' >.bashrc; chmod 600 .bashrc`,
		"links":            "mkdir dots; printf a=1 >dots/rc; ln -s dots/rc .bashrc; ln -s dots/rc .profile",
		"config folder":    "mkdir -p .config/fish",
	} {
		t.Run(name, func(t *testing.T) {
			e := bare(t).In("../home")
			e.Setenv("SHELL", "/usr/bin/fish")
			e.Sh(setup).Want(t, 0)
			before := contents(t, e.Home)

			hooks(t, e, "add", "/elsewhere").Want(t, 0)
			hooks(t, e, "add", "/"+awkward).Want(t, 0, "hooked     "+e.Home+"/.bashrc")
			hooked := contents(t, e.Home)
			if strings.Count(hooked[e.Home+"/.bashrc"], ">>> rmguard") != 1 {
				t.Fatalf("want one hook in .bashrc: %s", hooked[e.Home+"/.bashrc"])
			}
			hooks(t, e, "add", "/"+awkward).Want(t, 0, "unchanged")
			hooks(t, e, "remove", "/elsewhere").Want(t, 0)
			wantContents(t, e.Home, hooked)

			hooks(t, e, "remove", "/"+awkward).Want(t, 0, "unhooked")
			wantContents(t, e.Home, before)
		})
	}
}

func TestLaterEditsSurviveRemoval(t *testing.T) {
	e := bare(t).In("../home")
	e.Sh("printf first >.bashrc").Want(t, 0)
	hooks(t, e, "add", "/p").Want(t, 0)
	e.Sh("echo later | tee -a .bashrc .profile").Want(t, 0)
	hooks(t, e, "remove", "/p").Want(t, 0)
	if got := e.Sh("cat .bashrc .profile").Stdout; got != "first\nlater\nlater\n" {
		t.Errorf("got %q", got)
	}
}

func TestNoStartUpFileIsHidden(t *testing.T) {
	e := bare(t).In("../home")
	e.Setenv("SHELL", "/bin/tcsh")
	e.Sh("touch .profile .cshrc").Want(t, 0)
	hooks(t, e, "add", "/p").Want(t, 0, "/.profile", "/.cshrc")
	e.Sh("test ! -e .bash_profile; test ! -e .tcshrc").Want(t, 0)

	// A file that appears later takes over, and both are cleaned.
	e.Sh("touch .bash_profile").Want(t, 0)
	hooks(t, e, "add", "/p").Want(t, 0, "/.bash_profile")
	hooks(t, e, "remove", "/p").Want(t, 0, "/.bash_profile", "/.profile")
}

func TestFilesThatCannotBeEditedAreReportedAndKept(t *testing.T) {
	for name, c := range map[string]struct{ setup, action, message string }{
		"read-only":     {"echo a >.bashrc; chmod 444 .bashrc", "add", "add these lines to it yourself"},
		"dangling link": {"ln -s gone .bashrc", "add", "add these lines to it yourself"},
		"no end marker": {`printf "# >>> rmguard >>>\nx '/p/bin/rmguard'\nmine\n" >.bashrc`, "remove", "remove it by hand"},
	} {
		t.Run(name, func(t *testing.T) {
			e := bare(t)
			script, err := os.ReadFile("hooks.sh")
			testenv.Must(t, err)
			path := e.Write("hooks.sh", string(script))
			e = e.Unprivileged()
			e = e.In(e.Home)
			e.Sh(c.setup).Want(t, 0)
			before := contents(t, e.Home+"/.bashrc")
			e.Run("sh", path, c.action, "user", "/p").Want(t, 1, c.message)
			wantContents(t, e.Home+"/.bashrc", before)
		})
	}
}

func TestHookedShellsGuardUntilTheBinaryIsGone(t *testing.T) {
	for _, start := range []string{"sh -l", "bash -l", "bash -i", "zsh", "zsh -i", "tcsh", "fish"} {
		t.Run(start, func(t *testing.T) {
			words := strings.Fields(start)
			testenv.Need(t, words[0])
			e := bare(t)
			prefix := e.Path(awkward)
			installAt(t, e, prefix)
			e.Run("sh", "-ec", `/bin/mv "$0/bin" elsewhere; ln -s ../elsewhere "$0/bin"`, prefix).Want(t, 0)
			unhooked := e.Run(words[0], append(words[1:], "-c", "true")...)
			hooks(t, e, "add", prefix).Want(t, 0)
			wantGuarded(t, e, words[0], append(words[1:], "-c", "rm -rf show")...)

			testenv.Must(t, os.Remove(prefix+"/bin/rmguard"))
			r := e.Run(words[0], append(words[1:], "-c", "rm -rf show")...).Want(t, 0)
			if e.Exists("show") || strings.Count(r.Stderr, "\n") != strings.Count(unhooked.Stderr, "\n") {
				t.Errorf("the hook should now do nothing: %+v", r)
			}
		})
	}
}

// Each of these shells reads the hook more than once, after an alias that many sites set.
func TestTheAccidentReachesThePreviewThroughTheHooks(t *testing.T) {
	const rhelZshrc = "load() { emulate -L ksh; . ~/.profile; }; load\n"
	for name, c := range map[string]struct{ shell, file, content string }{
		"bash":       {"bash", ".bashrc", "alias rm='rm -i'\n"},
		"zsh":        {"zsh", ".zshrc", "alias rm='rm -i'\nsetopt rmstarsilent\n"},
		"zsh as ksh": {"zsh", ".zlogin", rhelZshrc + "setopt rmstarsilent\n"},
		"tcsh":       {"tcsh", ".login", "alias rm 'rm -i'\n"},
		"fish":       {"fish", ".config/fish/config.fish", "alias rm 'rm -i'\n"},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Need(t, c.shell)
			e := bare(t)
			installAt(t, e, e.Path(awkward))
			e.Write(e.Home+"/.profile", `[ -z "$BASH_VERSION" ] || . ~/.bashrc`+"\n")
			e.Write(e.Home+"/"+c.file, c.content)
			// Without this folder fish starts indexing man pages in the background.
			e.Write(e.Home+"/.local/share/fish/generated_completions/none", "")
			hooks(t, e, "add", e.Path(awkward)).Want(t, 0)
			if name == "zsh as ksh" {
				e.Sh("cd; : >.zshrc; : >.zshenv").Want(t, 0)
			}

			p := e.In("show").Start(c.shell, "-l")
			p.Send("rm -r -f *\r")
			p.Expect("You typed")
			p.Expect("rm -r -f *")
			p.Expect("[y/N]")
			if !e.Exists("show/chars/hero.usd") {
				t.Fatal("the protected file is gone")
			}
		})
	}
}

func TestARelativeConfigFolderIsMadeAndRemoved(t *testing.T) {
	e := bare(t).In("../home")
	e.Setenv("SHELL", "/usr/bin/fish")
	e.Setenv("XDG_CONFIG_HOME", "missing")
	before := contents(t, e.Home)
	hooks(t, e, "add", "/p").Want(t, 0, "missing/fish/conf.d/rmguard.fish")
	hooks(t, e, "remove", "/p").Want(t, 0)
	wantContents(t, e.Home, before)
}
