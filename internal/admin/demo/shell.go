package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/rmguard/rmguard/internal/admin/shellinit"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/prompt"
)

const welcome = `
You are in a throwaway show, with rm and mv guarded. Try:

  rm -r -f *              the accident: a preview, then y, then type ts2
  rmguard undo            everything comes back
  rmguard log             who did what

  rm -r tmp               scratch goes with no question
  mv chars ~              moving work away asks too
  rm -r ~/latest/         the / reaches through a link
  rm -r ~/archive         some rules refuse outright
  cat ~/policy.yaml       the rules behind all this

Here ~ is %s, and exit deletes it with all it holds.
This is a real shell: files anywhere else are your real ones.

`

// lingering is how long the shell, and then its jobs, get to end.
const lingering = 5 * time.Second

func interactive() bool {
	terminal, err := prompt.Open()
	if err != nil {
		return false
	}
	_ = terminal.Close()
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd()))
}

// shell runs bash, or sh where there is none, until it exits or ctx ends.
func (s studio) shell(ctx context.Context, out io.Writer) error {
	startup, err := s.install()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "bash", "--rcfile", startup, "-i")
	if cmd.Err != nil {
		cmd = exec.CommandContext(ctx, "/bin/sh", "-i")
	}
	cmd.Dir, cmd.Env = s.path(showDir), append(s.environ(), "ENV=$HOME/"+startupFile)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	// An interactive shell ignores SIGTERM, and passes SIGHUP on to its jobs.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGHUP) }
	cmd.WaitDelay = lingering

	// A hung-up rm outlives the shell and still logs into the folder. All that
	// the shell starts inherits this pipe, so its end means that they are gone.
	gone, held, err := os.Pipe()
	if err != nil {
		return err
	}
	defer gone.Close()
	cmd.ExtraFiles = []*os.File{held}

	fmt.Fprintf(out, welcome, text.Word(string(s)))
	err = cmd.Start()
	held.Close()
	if err != nil {
		return fmt.Errorf("cannot start a shell: %w", err)
	}
	_ = cmd.Wait() // its status is that of whatever was tried last, and no failure of the demo
	if gone.SetReadDeadline(time.Now().Add(lingering)) == nil {
		_, _ = io.Copy(io.Discard, gone)
	}
	fmt.Fprintln(out, "That was the demo. To guard real trees, see the README's section on installing.")
	return nil
}

const startupFile = ".bashrc"

// install links this program as rm, mv and rmguard, and returns a start-up file that puts them on PATH.
func (s studio) install() (startup string, err error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	links := s.path(".bin")
	script, err := shellinit.Script("bash", self, links)
	if err != nil {
		return "", err
	}
	script += `
unalias rm mv 2>/dev/null
PS1='demo$ '
[ -z "${BASH_VERSION-}" ] || PS1='(demo) \w \$ '
`
	startup = s.path(startupFile)
	// Ubuntu's start-up file lectures on sudo in a HOME that has no .hushlogin.
	err = errors.Join(os.Mkdir(links, 0o700), os.WriteFile(startup, []byte(script), 0o600), os.WriteFile(s.path(".hushlogin"), nil, 0o600))
	for _, name := range []string{"rm", "mv", "rmguard"} {
		err = errors.Join(err, os.Symlink(self, links+"/"+name))
	}
	return startup, err
}
