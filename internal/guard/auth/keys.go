package auth

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// key is one of the caller's SSH keys.
type key struct {
	// public is the line of its .pub file, and file is empty if only the agent holds it.
	public, file string
}

// listedKeys returns, for each list that has one, a key of the caller's that is on it.
func listedKeys(ctx context.Context, lists []string) ([]key, error) {
	own := append(keyFiles(), agentKeys(ctx)...)
	var keys []key
	var failure error
	for _, list := range lists {
		lines, err := readSigners(list)
		failure = cmp.Or(failure, err)
		listed := func(k key) bool {
			return slices.ContainsFunc(lines, func(l signerLine) bool { return l.key == publicKey(k.public) })
		}
		if i := slices.IndexFunc(own, listed); i >= 0 && !slices.ContainsFunc(keys, listed) {
			keys = append(keys, own[i])
		}
	}
	if len(keys) > 0 {
		return keys, nil
	}
	return nil, cmp.Or(failure, fmt.Errorf("none of the keys in ~/.ssh or your SSH agent is listed in %s\n"+
		"If you are an approver, name your key with --key", text.Line(lists)))
}

func keyFiles() []key {
	dir := fsys.Join(cmp.Or(os.Getenv("HOME"), account.Self().User().Home), ".ssh")
	entries, _ := os.ReadDir(dir)
	var keys []key
	for _, entry := range entries {
		name, isPublic := strings.CutSuffix(entry.Name(), ".pub")
		if _, err := fsys.Follow(fsys.Join(dir, name)); isPublic && err == nil {
			public, _ := readFollowing(fsys.Join(dir, entry.Name()))
			keys = append(keys, key{string(public), fsys.Join(dir, name)})
		}
	}
	return keys
}

func agentKeys(ctx context.Context) []key {
	tool, err := systemTool("ssh-add")
	if err != nil || os.Getenv("SSH_AUTH_SOCK") == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	out, _ := exec.CommandContext(ctx, tool, "-L").Output()
	var keys []key
	for line := range strings.Lines(string(out)) {
		keys = append(keys, key{public: line})
	}
	return keys
}
