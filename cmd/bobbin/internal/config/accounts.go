package config

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bobbin-queue/bobbin/engine"
)

// accountTable is one [[accounts]] of the file.
type accountTable struct {
	Name   string   `json:"name"`
	Number string   `json:"number"`
	Plan   *string  `json:"plan"`
	Spools []string `json:"spools"`
}

// account is what the file and the flags together say of an account. An empty
// number or a nil plan leaves the stored one as it is. The default account has no
// place unless the file declares it.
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

func (c *Config) readAccounts() error {
	first := newAccount(engine.DefaultAccount)
	c.accounts = []*account{first}
	for i, table := range c.file.Accounts {
		c.readAccount(c.file.entry("accounts", i), table)
	}
	c.readSpools()
	if c.file.err != nil {
		return c.file.err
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

func (c *Config) readAccount(at position, table accountTable) {
	at.require("name", accountName.check(table.Name))
	a := c.accountNamed(table.Name)
	if a == nil {
		a = newAccount(table.Name)
		c.accounts = append(c.accounts, a)
	} else if a.place != "" {
		at.refuse("name", "account %q is declared already, at %s", a.name, a.place)
	}
	at.check("number", accountNumber.check(table.Number))
	if table.Plan != nil {
		_, err := c.planNamed(cmp.Or(*table.Plan, c.Plan))
		at.check("plan", err)
	}
	at.check("spools", spoolName.check(table.Spools...))
	a.place, a.plan = at.String(), table.Plan
	a.number, a.numberOrigin = table.Number, at.key("number").String()+": number"
	a.addSpools(table.Spools, at.key("spools").String()+": spools")
}

// spoolPath is how a queue's or a key's table names its spool.
type spoolPath struct {
	Account string `json:"account"`
	Spool   string `json:"spool"`
}

// declaredSpool fills in the defaults of a path. It refuses a spool that is not
// declared, even if it is stored, so that a typo is caught without the data.
func (c *Config) declaredSpool(at position, path spoolPath) spoolPath {
	path = spoolPath{cmp.Or(path.Account, engine.DefaultAccount), cmp.Or(path.Spool, engine.DefaultSpool)}
	if a := c.accountNamed(path.Account); a == nil {
		at.refuse("account", "no [[accounts]] table declares %.70q", path.Account)
	} else if !a.hasSpool(path.Spool) {
		at.refuse("spool", "%.70q is not among the declared spools of account %q", path.Spool, path.Account)
	}
	return path
}
