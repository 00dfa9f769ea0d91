package catalog

import (
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

// Record is an Account, a Plan, a Key, a Used, a Secret, a Declared, a Spool, a Node or the Counter.
// Their JSON is stored, and a release refuses a kind or a member that it does not know.
type Record interface{ identity() (kind, id string) }

// Account is a tenant.
type Account struct {
	Name   string        `json:"name"`
	Number string        `json:"number"`
	Plan   string        `json:"plan"`
	Status AccountStatus `json:"status"`
}

// Plan is stored from format 2. The default plan has an empty name.
type Plan struct {
	Name string `json:"name"`
	// Caps is nil until the nodes of an upgraded cluster have agreed on them.
	Caps *Caps `json:"caps,omitzero"`
	// Proposed has, by node, the caps that a node was started with if they are
	// not Caps. They are nil if its settings do not define the plan.
	Proposed map[string]*Caps `json:"proposed,omitempty"`
}

// Caps are a plan's limits, with 0 for none.
type Caps struct {
	Spools      int           `json:"spools,omitzero"`
	Replicas    int           `json:"replicas,omitzero"`
	Queues      int           `json:"queues,omitzero"`
	Messages    int64         `json:"messages,omitzero"`
	StoredBytes int64         `json:"storedBytes,omitzero"`
	Retention   time.Duration `json:"retentionNanos,omitzero"`
	RequestRate int           `json:"requestRate,omitzero"`
}

// Declared lists the keys in a node's configuration file. It is stored from format 2.
type Declared struct {
	// Cluster tells the node from a namesake that was restored, promoted or rescued from its data.
	Cluster uint64 `json:"cluster"`
	// Node is empty for a lone node.
	Node string   `json:"node"`
	Keys []string `json:"keys"`
}

// Key keeps its secret, and not only a digest, as checking a signature needs it. A revoked
// key keeps only its digest, so that it can never be declared again. It has
// no Account once that is deleted. A secret that has been replaced is kept as
// a revoked key of no account.
type Key struct {
	ID        string    `json:"id"`
	Account   string    `json:"account"`
	Spool     string    `json:"spool,omitzero"`
	Role      Role      `json:"role"`
	Label     string    `json:"label,omitzero"`
	CreatedAt time.Time `json:"createdAt"`
	Secret    string    `json:"secret,omitzero"`
	Digest    [32]byte  `json:"digest"`

	// These are stored from format 2. Queues has patterns with commas between them, or is empty for all.
	Queues    string    `json:"queues,omitzero"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	// OldSecret is taken as well as Secret, while clients move from one to the other.
	OldSecret string `json:"oldSecret,omitzero"`
}

// Used is when a key was last used, in seconds since 1970. It is stored from format 2.
type Used struct {
	Key string `json:"key"`
	At  int64  `json:"at"`
}

// Secret is one of the server's own. It is stored from format 2.
type Secret struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Spool says where a spool belongs. Its directory is named for its number, since
// two names may differ only by case, which some file systems ignore.
type Spool struct {
	Account string `json:"account"`
	Name    string `json:"name"`
	Number  uint64 `json:"number"`
	// ID and TokenKey are here so that a node with no replica knows them too.
	ID       [16]byte `json:"id"`
	TokenKey [16]byte `json:"tokenKey"`

	// Replicas is 0 for as many as the plan and the nodes allow.
	Replicas  int                 `json:"replicas,omitzero"`
	Placement consensus.Placement `json:"placement,omitzero"`
	// InitialMembers are those that its Raft group began with. A spool gets a new
	// group each time it is recovered from one survivor, and the generation counts
	// its groups: it is Number at first, and then a later number of the Counter.
	InitialMembers consensus.Membership `json:"founders"`

	History History `json:"history,omitzero"`
}

// Node is a member of the cluster. A lone node has no record.
type Node struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	// Leaving is set while its replicas move elsewhere.
	Leaving bool `json:"leaving,omitzero"`
}

// Counter is the record that every change updates.
type Counter struct {
	Version uint64 `json:"version"`
	// Last is the last number given to a spool or a generation. One that has no
	// spool belongs to a deleted one, unless it was Skipped for a stray directory.
	Last    uint64   `json:"last"`
	Skipped []uint64 `json:"skipped,omitzero"`
	// Format is what the cluster writes. It is 0 for format 1, which had no such member.
	Format event.Format `json:"format,omitzero"`
}

func (a Account) identity() (kind, id string)  { return "account", a.Name }
func (p Plan) identity() (kind, id string)     { return "plan", p.Name }
func (d Declared) identity() (kind, id string) { return "declared", d.Node }
func (k Key) identity() (kind, id string)      { return "key", k.ID }
func (u Used) identity() (kind, id string)     { return "used", u.Key }
func (s Secret) identity() (kind, id string)   { return "secret", s.Name }
func (s Spool) identity() (kind, id string)    { return "spool", s.Account + "/" + s.Name }
func (n Node) identity() (kind, id string)     { return "node", n.Name }
func (Counter) identity() (kind, id string)    { return "counter", "" }

// A record is stored as an object with one member, which is named for its kind.
type tagged struct {
	Account  *Account  `json:"account,omitzero"`
	Plan     *Plan     `json:"plan,omitzero"`
	Declared *Declared `json:"declared,omitzero"`
	Key      *Key      `json:"key,omitzero"`
	Used     *Used     `json:"used,omitzero"`
	Secret   *Secret   `json:"secret,omitzero"`
	Spool    *Spool    `json:"spool,omitzero"`
	Node     *Node     `json:"node,omitzero"`
	Counter  *Counter  `json:"counter,omitzero"`
}

func encode(record Record) (string, error) {
	kind, _ := record.identity()
	text, err := json.Marshal(map[string]Record{kind: record}, json.Deterministic(true), jsonv1.FormatDurationAsNano(true))
	return string(text), err
}

func decode(text string) (Record, error) {
	var t tagged
	switch err := json.Unmarshal([]byte(text), &t, json.RejectUnknownMembers(true), jsonv1.FormatDurationAsNano(true)); {
	case err != nil:
		return nil, errors.ErrUnsupported // The error could quote a secret.
	case t.Account != nil:
		return *t.Account, nil
	case t.Plan != nil:
		return *t.Plan, nil
	case t.Declared != nil:
		return *t.Declared, nil
	case t.Key != nil:
		return *t.Key, nil
	case t.Used != nil:
		return *t.Used, nil
	case t.Secret != nil:
		return *t.Secret, nil
	case t.Spool != nil:
		return *t.Spool, nil
	case t.Node != nil:
		return *t.Node, nil
	case t.Counter != nil:
		return *t.Counter, nil
	}
	return nil, errors.ErrUnsupported
}
