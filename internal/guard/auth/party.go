package auth

import (
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/text"
)

// Party is one side of an approval: an account, and the person behind it.
type Party struct {
	audit.Person
	Behind *audit.Person `json:"behind,omitempty"`
}

func partyOf(c *account.Caller) Party {
	me := c.User()
	p := Party{Person: audit.Person{User: me.Name, UID: me.UID}}
	if person, ok := invokingUser(c); ok {
		p.Behind = &audit.Person{User: person.Name, UID: person.UID}
	}
	return p
}

// String names the party by its ids, since the names in a record are only its writer's word.
func (p Party) String() string {
	name := account.UserName(p.UID)
	if p.Behind != nil {
		name = account.UserName(p.Behind.UID) + " as " + name
	}
	return text.Safe(name)
}

func (p Party) people() []audit.Person {
	if p.Behind == nil {
		return []audit.Person{p.Person}
	}
	return []audit.Person{p.Person, *p.Behind}
}

func (p Party) is(o Party) bool {
	return slices.EqualFunc(p.people(), o.people(), func(a, b audit.Person) bool { return a.UID == b.UID })
}

func (p Party) includes(uid uint32) bool {
	return slices.ContainsFunc(p.people(), func(person audit.Person) bool { return person.UID == uid })
}

func (p Party) overlaps(o Party) bool {
	return slices.ContainsFunc(o.people(), func(person audit.Person) bool { return p.includes(person.UID) })
}

// names returns what the party's people are called here.
func (p Party) names() []string {
	var names []string
	for _, person := range p.people() {
		names = append(names, account.UserName(person.UID))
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
