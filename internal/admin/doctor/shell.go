package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/rmguard/rmguard/internal/admin/shellinit"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// shellProbe goes by PATH, which is all that a shell passes on. It cannot see aliases or functions.
func shellProbe(caller *account.Caller, tool string) probe {
	return probe{Shell, tool, func(context.Context) []Check {
		path, err := exec.LookPath(tool)
		switch {
		case err != nil && !errors.Is(err, exec.ErrDot):
			return []Check{fail("there is no "+tool+" on PATH", pathFix(caller))}
		case leadsToRmguard(path):
			return []Check{ok(fmt.Sprintf("%s is guarded: %s", tool, text.Word(path)))}
		case strings.Contains(caller.Getenv("SUDO_COMMAND"), "rmguard doctor"):
			return []Check{skipped("sudo hides which " + tool + " your shell runs; ask again without sudo")}
		}
		return []Check{fail(fmt.Sprintf("%s is not guarded: this shell runs %s", tool, text.Word(path)), pathFix(caller))}
	}}
}

// leadsToRmguard reports whether path leads to this binary, or to another installation's.
func leadsToRmguard(path string) bool {
	target, err := fsys.Resolve(path)
	if err != nil {
		return false
	}
	found, _ := fsys.Follow(target)
	own, err := fsys.Follow(executable())
	return filepath.Base(target) == "rmguard" || err == nil && own.Same(found)
}

func executable() string {
	path, _ := os.Executable()
	if physical, err := fsys.Resolve(path); err == nil {
		return physical
	}
	return path
}

// linksFolder returns this installation's folder of links, if it has one.
func linksFolder() (string, bool) {
	dir := shellinit.LinksDir(executable())
	return dir, leadsToRmguard(dir+"/rm") && leadsToRmguard(dir+"/mv")
}

func pathFix(caller *account.Caller) string {
	if _, installed := linksFolder(); !installed {
		return "this copy has no rm and mv links: run install.sh, or install the package"
	}
	binary := text.Word(executable())
	line := fmt.Sprintf(`eval "$(%s init bash)"`, binary)
	switch filepath.Base(caller.Getenv("SHELL")) {
	case "zsh":
		line = fmt.Sprintf(`eval "$(%s init zsh)"`, binary)
	case "tcsh", "csh":
		line = fmt.Sprintf("eval \"`%s init tcsh`\"", binary)
	case "fish":
		line = binary + " init fish | source"
	}
	return "open a new shell; if that does not help, end its start-up file with: " + line
}

// checkSudo only warns: many sites leave sudo alone on purpose, and a person cannot change it.
func checkSudo(ctx context.Context, caller *account.Caller) []Check {
	if _, err := exec.LookPath("sudo"); err != nil {
		return []Check{skipped("sudo is not installed")}
	}
	// sudo reports a stranger's question to the admins as an incident.
	me := caller.User()
	isAdminGroup := func(g string) bool { return g == "sudo" || g == "wheel" || g == "admin" }
	if me.UID != 0 && !slices.ContainsFunc(caller.GroupNames(me), isAdminGroup) {
		return []Check{skipped("not asked, since you are in none of the groups sudo, wheel and admin")}
	}
	var checks []Check
	for _, tool := range []string{"rm", "mv"} {
		// -l prints the path that sudo would run, and runs nothing.
		ask := exec.CommandContext(ctx, "sudo", "-n", "-l", tool)
		ask.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // no terminal, so no PAM module can prompt
		out, err := ask.Output()
		switch path := strings.TrimSuffix(string(out), "\n"); {
		case err != nil:
			return []Check{skipped("sudo would not say which " + tool + " it runs; to find out, run: sudo rmguard doctor")}
		case leadsToRmguard(path):
			checks = append(checks, ok(fmt.Sprintf("sudo %s is guarded: %s", tool, text.Word(path))).about(tool))
		default:
			checks = append(checks, warn(fmt.Sprintf("sudo %s is not guarded: it runs %s", tool, text.Word(path)), sudoFix()).about(tool))
		}
	}
	return checks
}

// sudoFix never proposes a folder through which an ordinary user could have root run their code.
func sudoFix() string {
	dir, installed := linksFolder()
	if !installed || len(otherWriters(dir, 0)) > 0 || len(otherWriters(executable(), 0)) > 0 {
		return "install rmguard for the whole machine, as root, and put its links first in sudo's secure_path"
	}
	return "run visudo, and put " + text.Word(dir) + " first in secure_path"
}
