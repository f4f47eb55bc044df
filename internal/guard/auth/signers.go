package auth

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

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
