package shellinit_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

// A session is a real interactive shell on a terminal.
type session struct {
	*testenv.Process
	t *testing.T
}

const ready = "ready> "

// start runs shell with rc as its only start-up file.
func start(t *testing.T, e *testenv.Env, shell, rc string) session {
	var p *testenv.Process
	switch shell {
	case "bash":
		p = e.Start(shell, "--noprofile", "--rcfile", e.Write(e.Home+"/rc", "PS1='"+ready+"'\n"+rc), "-i")
	case "zsh":
		e.Write(e.Home+"/.zshrc", "PS1='"+ready+"'; setopt rm_star_silent; unsetopt zle prompt_sp prompt_cr\n"+rc)
		p = e.Start(shell, "-d", "-i")
	case "tcsh":
		e.Write(e.Home+"/.tcshrc", "set prompt = '"+ready+"'\n"+rc)
		p = e.Start(shell)
	case "fish":
		// The folder keeps fish from building completions in the background.
		e.Write(e.Home+"/.local/share/fish/generated_completions/none", "")
		e.Write(e.Home+"/.config/fish/config.fish", "set fish_greeting; function fish_prompt; printf '"+ready+"'; end\n"+rc)
		p = e.Start(shell, "-i")
	}
	p.Expect(ready)
	s := session{p, t}
	t.Cleanup(func() {
		s.Send("exit\r")
		s.Wait()
	})
	return s
}

// run types a line, and then a second whose output shows that the first has ended.
func (s session) run(lines ...string) string {
	s.t.Helper()
	from := len(s.Output())
	s.Send(strings.Join(lines, "\r") + fmt.Sprintf("\recho end''%d\r", from))
	s.Expect(fmt.Sprintf("end%d", from))
	s.Expect(ready)
	return s.Output()[from:]
}

func (s session) want(output string, parts ...string) {
	s.t.Helper()
	for _, part := range parts {
		if !strings.Contains(output, part) {
			s.t.Errorf("output lacks %q:\n%s", part, output)
		}
	}
}
