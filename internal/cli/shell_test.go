package cli_test

import (
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func TestCompletionsLoadInEachShell(t *testing.T) {
	for shell, c := range map[string]struct{ script, want string }{
		"bash": {`source <(rmguard completion bash); complete -p rmguard`, "__start_rmguard"},
		"zsh":  {`autoload compinit; compinit -Du; source <(rmguard completion zsh); echo $_comps[rmguard]`, "_rmguard"},
		"tcsh": {"eval \"`rmguard completion tcsh`\"; complete rmguard", "n/completion/(bash zsh tcsh fish)/"},
		"fish": {`rmguard completion fish | source; complete -C 'rmguard vers'`, "version"},
	} {
		t.Run(shell, func(t *testing.T) {
			testenv.Need(t, shell)
			testenv.New(t).Run(shell, "-c", c.script).Want(t, 0, c.want)
		})
	}
	testenv.New(t).Run("rmguard", "completion", "ksh").Want(t, 2, "no completions for 'ksh'")
}
