// Package auth is the step after the typed confirmation: the person's own
// password, or a second person's signed approval.
//
// It handles no secret. su asks for the password and ssh-keygen holds the keys,
// and both are run from system folders, never from the caller's PATH. Requests
// and approvals lie in a store that colleagues can write, so only a signature
// proves consent, and only the disk says what would be lost.
package auth

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// systemTool finds a program where only root could have put it.
func systemTool(name string) (string, error) {
	for _, dir := range []string{"/usr/bin", "/bin", "/run/wrappers/bin", "/run/current-system/sw/bin"} {
		if st, err := fsys.Follow(dir + "/" + name); err == nil && st.IsRegular() {
			return dir + "/" + name, nil
		}
	}
	return "", fmt.Errorf("%s is not installed in /usr/bin", name)
}

// Party is one side of an approval: an account, and the person behind it.
type Party struct {
	audit.Person
	Invoker *audit.Person `json:"behind,omitempty"`
}

func partyOf(c *account.Caller) Party {
	me := c.User()
	p := Party{Person: audit.Person{User: me.Name, UID: me.UID}}
	if person, ok := invokingUser(c); ok {
		p.Invoker = &audit.Person{User: person.Name, UID: person.UID}
	}
	return p
}

// String names the party by its ids, since the names in a record are only its writer's word.
func (p Party) String() string {
	name := account.UserName(p.UID)
	if p.Invoker != nil {
		name = account.UserName(p.Invoker.UID) + " as " + name
	}
	return text.Safe(name)
}

func (p Party) uids() []uint32 {
	if p.Invoker == nil {
		return []uint32{p.UID}
	}
	return []uint32{p.UID, p.Invoker.UID}
}

func (p Party) is(o Party) bool { return slices.Equal(p.uids(), o.uids()) }

func (p Party) includes(uid uint32) bool { return slices.Contains(p.uids(), uid) }

func (p Party) overlaps(o Party) bool { return slices.ContainsFunc(o.uids(), p.includes) }

// names returns what the party's people are called here.
func (p Party) names() []string {
	var names []string
	for _, uid := range p.uids() {
		names = append(names, account.UserName(uid))
	}
	return names
}

// hasPrincipal reports whether a principal, such as "name" or "name@example.com", is one of the party.
func (p Party) hasPrincipal(principal string) bool {
	local, _, _ := strings.Cut(principal, "@")
	return slices.ContainsFunc([]string{principal, local}, func(name string) bool {
		user, known := account.Lookup(name)
		return (known && p.includes(user.UID)) ||
			slices.ContainsFunc(p.names(), func(own string) bool { return strings.EqualFold(own, name) })
	})
}

// invokingUser returns the person who became this account through sudo or su.
// Root can become anyone, so being reached from root identifies nobody.
func invokingUser(c *account.Caller) (account.User, bool) {
	person, ok := c.InvokingUser()
	return person, ok && person.UID != 0
}
