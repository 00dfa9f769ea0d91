package config

import (
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/pflag"

	"github.com/bobbin-queue/bobbin/engine/settings"
	"github.com/bobbin-queue/bobbin/server/client"
)

// Remote is what a file declares, in the terms of the API of a running server.
type Remote struct {
	// Accounts has the default one first, whether or not it is declared.
	Accounts []RemoteAccount
	// ForNextStart names the parts of the file that only a node's start can act on.
	ForNextStart []string
}

// RemoteAccount is one that is to exist.
type RemoteAccount struct {
	Name   string
	Terms  client.AccountChange
	Spools []RemoteSpool
}

// RemoteSpool is one that is to exist. Its Declarations are nil if no table is about it.
type RemoteSpool struct {
	Name         string
	Declarations *client.Declarations
}

// LoadRemote reads a file as Load does, but needs none of the files and secrets that belong to a node.
func LoadRemote(file string) (Remote, error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	AddFlags(flags)
	if err := flags.Set(fileFlag, file); err != nil {
		return Remote{}, err
	}
	c, err := loadSettings(flags)
	if err != nil {
		return Remote{}, err
	}
	for _, step := range []func() error{c.readAccounts, c.readQueues, c.readTopics} {
		if err := step(); err != nil {
			return Remote{}, err
		}
	}
	remote, bySpool := Remote{ForNextStart: c.forNextStart()}, c.declarationsBySpool()
	for _, a := range c.accounts {
		account := RemoteAccount{Name: a.name, Terms: client.AccountChange{Plan: a.plan}}
		if a.number != "" {
			account.Terms.Number = &a.number
		}
		for _, s := range a.spools {
			account.Spools = append(account.Spools, RemoteSpool{s.name, bySpool[spoolPath{a.name, s.name}]})
		}
		remote.Accounts = append(remote.Accounts, account)
	}
	return remote, nil
}

func (c *Config) forNextStart() (parts []string) {
	for _, key := range append(slices.Sorted(maps.Keys(c.file.Settings)), "plans", "keys") {
		if c.file.top().has(key) && key != "spool" && key != "sqs_account" { // Those two declare a part of the default account.
			parts = append(parts, key)
		}
	}
	return parts
}

func (c *Config) declarationsBySpool() map[spoolPath]*client.Declarations {
	all := map[spoolPath]*client.Declarations{}
	of := func(path spoolPath) *client.Declarations {
		if all[path] == nil {
			all[path] = new(client.Declarations)
		}
		return all[path]
	}
	for _, t := range c.file.Spools {
		declared := of(t.path())
		declared.History = new(client.HistorySettings(t.History))
		declared.Replication = &client.Replication{Replicas: t.Replicas, RefuseSingleCopy: t.RefuseSingleCopy}
	}
	for _, q := range c.queues {
		declared := of(q.spoolPath)
		declared.Queues = append(declared.Queues, q.remote())
	}
	for _, t := range c.topics {
		declared := of(t.spoolPath)
		declared.Topics = append(declared.Topics, t.remote())
	}
	return all
}

func (q queue) remote() client.QueueDeclaration {
	declared := client.QueueDeclaration{Name: q.Name, Settings: map[string]any{}, Tags: q.extras.tags, Attributes: q.extras.attributes, Metadata: q.Zaqar}
	values := settings.Values(q.ifNew)
	for _, d := range settings.All {
		_, isGiven := q.Settings[d.ConfigKey()]
		if isGiven || (q.isNamedFIFO() && (d.Name == "fifo" || d.Name == "dedupWindowSeconds")) {
			declared.Settings[d.Name] = values[d.Name]
		}
	}
	if q.push != nil {
		declared.Push = &client.Push{
			URL: q.push.URL, Secret: q.push.Secret, Headers: q.push.HeaderMap(), Concurrency: q.Push.Concurrency, TimeoutSeconds: int(q.Push.TimeoutSeconds),
		}
	}
	for _, t := range q.Schedules {
		declared.Schedules = append(declared.Schedules, client.Schedule{
			Name: t.Name, Cron: t.Cron, TimeZone: t.TimeZone, Paused: t.Paused, BodyBase64: t.payload(), Headers: t.Headers, HeaderTypes: t.HeaderTypes,
			DelaySeconds: int64(t.DelaySeconds), Group: t.Group, Priority: t.Priority, UniqueKey: t.UniqueKey,
		})
	}
	return declared
}

func (t topic) remote() client.TopicDeclaration {
	declared := client.TopicDeclaration{
		Name: t.Name, Settings: client.TopicSettings{FIFO: t.FIFO, MaxMessageBytes: t.MaxMessageBytes, ArchiveSeconds: t.ArchiveSeconds},
		Tags: t.extras.tags, Attributes: t.extras.attributes, Subscriptions: map[string]client.SubscriptionTerms{},
	}
	for _, sub := range t.Subscriptions {
		terms := client.SubscriptionTerms{FilterOnBody: sub.FilterOnBody, Envelope: sub.Wrapped, DeadLetterQueue: sub.DeadLetterQueue}
		if sub.Filter != "" {
			terms.Filter = jsontext.Value(sub.Filter)
		}
		declared.Subscriptions[sub.subscriber()] = terms
	}
	return declared
}
