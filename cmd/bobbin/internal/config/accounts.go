package config

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bobbin-queue/bobbin/engine"
)

// account leaves the number alone if it is empty, and the plan if it is nil.
type account struct {
	name, place          string
	number, numberOrigin string
	plan                 *string
	spools               []spool // the default one is first
}

type spool struct{ name, origin string }

func newAccount(name string) *account {
	return &account{name: name, spools: []spool{{name: engine.DefaultSpool}}}
}

func (a *account) hasSpool(name string) bool {
	return slices.ContainsFunc(a.spools, func(s spool) bool { return s.name == name })
}

func (a *account) addSpools(names []string, origin string) {
	for _, name := range names {
		if !a.hasSpool(name) {
			a.spools = append(a.spools, spool{name, origin})
		}
	}
}

func (c *Config) accountNamed(name string) *account {
	if i := slices.IndexFunc(c.accounts, func(a *account) bool { return a.name == name }); i >= 0 {
		return c.accounts[i]
	}
	return nil
}

func (c *Config) readAccounts(file table) error {
	first := newAccount(engine.DefaultAccount)
	c.accounts = []*account{first}
	for _, entry := range file.entries("accounts") {
		c.readAccount(entry)
	}
	first.addSpools(c.spools, c.origin("spool"))
	if c.sqsAccount != "" {
		if c.inForce["sqs_account"].inFile && first.number != "" && first.number != c.sqsAccount {
			return c.Blame("sqs_account", fmt.Errorf("the default account has another number, at %s", first.place))
		}
		first.number, first.numberOrigin = c.sqsAccount, c.origin("sqs_account")
	}
	holders := map[string]string{}
	for _, a := range c.accounts {
		number := a.number
		if a == first {
			number = cmp.Or(number, "000000000000")
		}
		if holder, taken := holders[number]; taken && number != "" {
			return fmt.Errorf("%s: account %q has that number already", a.numberOrigin, holder)
		}
		holders[number] = a.name
	}
	return nil
}

func (c *Config) readAccount(entry table) {
	entry.allow("name", "number", "plan", "spools")
	entry.require("name")
	name := entry.matching("name", accountName)
	a := c.accountNamed(name)
	if a == nil {
		a = newAccount(name)
		c.accounts = append(c.accounts, a)
	} else if a.place != "" {
		entry.refuse("name", "account %q is declared already, at %s", name, a.place)
	}
	a.place = entry.place("")
	a.number, a.numberOrigin = entry.matching("number", accountNumber), entry.place("number")+": number"
	if entry.has("plan") {
		a.plan = new(entry.text("plan"))
		_, err := c.planNamed(cmp.Or(*a.plan, c.Plan))
		entry.check("plan", err)
	}
	spools := entry.texts("spools")
	entry.check("spools", spoolName.check(spools...))
	a.addSpools(spools, entry.place("spools")+": spools")
}

type spoolPath struct{ account, spool string }

// readSpoolPath takes only what is declared, so that a slip is caught without the data.
func (c *Config) readSpoolPath(entry table) spoolPath {
	path := spoolPath{cmp.Or(entry.matching("account", accountName), engine.DefaultAccount), cmp.Or(entry.text("spool"), engine.DefaultSpool)}
	if a := c.accountNamed(path.account); a == nil {
		entry.refuse("account", "no [[accounts]] table declares %q", path.account)
	} else if !a.hasSpool(path.spool) {
		entry.refuse("spool", "%.70q is not among the declared spools of account %q", path.spool, path.account)
	}
	return path
}
