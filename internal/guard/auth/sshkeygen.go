package auth

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

const (
	// namespace keeps a signature made for anything else, such as a commit, from serving here.
	namespace      = "rmguard-approval"
	signatureStart = "-----BEGIN SSH SIGNATURE-----"
	pipedFile      = "/dev/fd/3"
	checkTimeout   = 30 * time.Second
)

var errNotListed = errors.New("its key is not listed")

// canRunKeygen tells the failures that would otherwise look like a bad signature.
func canRunKeygen(c *account.Caller) error {
	if _, known := account.ByID(c.UID); !known {
		return fmt.Errorf("ssh-keygen does not run for uid %d, which has no account on this machine", c.UID)
	}
	_, err := systemTool("ssh-keygen")
	return err
}

// sign signs message. ssh-keygen uses the agent, or asks for a passphrase on the terminal.
func (k key) sign(ctx context.Context, c *account.Caller, message []byte, stderr io.Writer) ([]byte, error) {
	// It finds a key in the agent by a file that holds the public half.
	file := cmp.Or(k.file, pipedFile)
	signature, err := keygen(ctx, c.Env, []byte(k.public), message, stderr, "-q", "-Y", "sign", "-n", namespace, "-f", file)
	if _, failed := errors.AsType[*exec.ExitError](err); failed && k.file != "" {
		return nil, fmt.Errorf("ssh-keygen could not sign with %s", text.Quote(k.file))
	} else if failed {
		return nil, errors.New("ssh-keygen could not sign with the key in your SSH agent")
	}
	return signature, err
}

// principalsOf returns the names that an allowed_signers file gives to the key of a signature.
func principalsOf(list string, signature []byte) ([]string, error) {
	out, err := checkSignature(signature, nil, "find-principals", "-f", list)
	if _, failed := errors.AsType[*exec.ExitError](err); failed {
		return nil, fmt.Errorf("%w in %s", errNotListed, text.Word(list))
	}
	return strings.FieldsFunc(out, func(r rune) bool { return r == '\n' || r == ',' }), err
}

func verify(list, principal string, a signedApproval) bool {
	_, err := checkSignature(a.signature, a.message, "verify", "-f", list, "-n", namespace, "-I", principal)
	return err == nil
}

func checkSignature(signature, message []byte, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), checkTimeout)
	defer cancel()
	// A check depends on nothing that the requester has set, not even TZ.
	out, err := keygen(ctx, nil, signature, message, nil, slices.Concat([]string{"-Y"}, args, []string{"-s", pipedFile})...)
	return string(out), err
}

// keygen runs ssh-keygen with piped as the content of pipedFile. A real file could
// be swapped after it was read, and the disk may be full.
func keygen(ctx context.Context, env []string, piped, stdin []byte, stderr io.Writer, args ...string) ([]byte, error) {
	tool, err := systemTool("ssh-keygen")
	if err != nil {
		return nil, err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	go func() {
		_, _ = w.Write(piped) // half a key or signature makes ssh-keygen fail
		w.Close()
	}()
	cmd := exec.CommandContext(ctx, tool, args...)
	cmd.Stdin, cmd.Stderr, cmd.ExtraFiles = bytes.NewReader(stdin), stderr, []*os.File{r}
	cmd.Env = append([]string{}, env...)
	return cmd.Output()
}

// key is one of the caller's SSH keys.
type key struct {
	// public is the line of its .pub file, and file is empty if only the agent holds it.
	public, file string
}

// listedKeys returns, for each list that has one, a key of the caller's that is on it.
func listedKeys(ctx context.Context, c *account.Caller, lists []string) ([]key, error) {
	own := append(keyFiles(c), agentKeys(ctx, c)...)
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

func keyFiles(c *account.Caller) []key {
	dir := fsys.Join(cmp.Or(c.Getenv("HOME"), c.User().Home), ".ssh")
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

func agentKeys(ctx context.Context, c *account.Caller) []key {
	tool, err := systemTool("ssh-add")
	if err != nil || c.Getenv("SSH_AUTH_SOCK") == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, tool, "-L")
	cmd.Env = c.Env
	out, _ := cmd.Output()
	var keys []key
	for line := range strings.Lines(string(out)) {
		keys = append(keys, key{public: line})
	}
	return keys
}

const maxSigners = 4 << 20

// signerLine is one line of an allowed_signers file. It is read here to name
// people and to pick keys; whether a signature counts is for ssh-keygen to say.
type signerLine struct {
	principals []string
	key        string // in base64
	authority  bool
}

// signerFiles returns the allowed_signers file of each rule that asks for approval.
// Each must vouch for a signer, so one rule's approvers cannot stand in for another's.
func signerFiles(hits []policy.Hit) []string {
	var lists []string
	for _, h := range hits {
		if h.Rule.Require == policy.Approval && !slices.Contains(lists, h.Rule.Approvers) {
			lists = append(lists, h.Rule.Approvers)
		}
	}
	slices.Sort(lists)
	return lists
}

func readSigners(list string) ([]signerLine, error) {
	data, err := readFollowing(list)
	if err != nil {
		return nil, fmt.Errorf("cannot read the approvers in %s: %s", text.Quote(list), text.Cause(err))
	}
	var lines []signerLine
	for line := range strings.Lines(string(data)) {
		line = strings.TrimSpace(line)
		first, rest := cutField(line)
		if key := publicKey(rest); key != "" && line[0] != '#' {
			options, _, _ := strings.Cut(strings.ToLower(rest), strings.ToLower(key))
			lines = append(lines, signerLine{strings.Split(first, ","), key, strings.Contains(options, "cert-authority")})
		}
	}
	return lines, nil
}

// readFollowing reads a small regular file that may lie behind links.
func readFollowing(path string) ([]byte, error) {
	path, err := fsys.Resolve(path)
	if err != nil {
		return nil, err
	}
	var data []byte
	err = fsys.At(path, func(dir int, rest string) error {
		data, _, err = readRecord(dir, rest, maxSigners)
		return err
	})
	return data, err
}

// cutField splits off the first field, which may be in double quotes.
func cutField(line string) (first, rest string) {
	if quoted, ok := strings.CutPrefix(line, `"`); ok {
		first, rest, _ = strings.Cut(quoted, `"`)
	} else if i := strings.IndexAny(line, " \t"); i >= 0 {
		first, rest = line[:i], line[i:]
	}
	return first, rest
}

// publicKey finds the key in a line. Each starts with the length of its type's name, so with three zero bytes.
func publicKey(line string) string {
	for field := range strings.FieldsSeq(line) {
		if strings.HasPrefix(field, "AAAA") {
			return field
		}
	}
	return ""
}

// principalsSharingKey returns every name that the list gives to a key of the principals.
func principalsSharingKey(list string, principals []string) []string {
	lines, _ := readSigners(list)
	var names []string
	for _, own := range lines {
		if own.authority || !slices.Equal(own.principals, principals) {
			continue
		}
		for _, other := range lines {
			if other.key == own.key {
				names = append(names, other.principals...)
			}
		}
	}
	return names
}

// candidates returns whom the requester can ask.
func candidates(list string, requester Party) ([]string, error) {
	lines, err := readSigners(list)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, line := range lines {
		name := line.principals[0]
		if !slices.ContainsFunc(line.principals, requester.hasPrincipal) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil, errors.New(text.Quote(list) + " lists nobody else who could approve; ask an admin to add someone")
	}
	return names, nil
}
