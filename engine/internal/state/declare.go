package state

import "github.com/bobbin-queue/bobbin/engine/internal/event"

// ReplaceConfig gives a topic or a queue a whole config.
func (d *Decision) ReplaceConfig(of Source, config event.Config) error {
	if of.Topic != "" {
		return d.UpdateTopic(of.Topic, false, func(stored *event.Config) error {
			*stored = config
			return nil
		})
	}
	q, err := d.queue(of.Queue)
	if err != nil {
		return err
	}
	return d.update(q, config)
}

// Try returns the refusal that a command would meet, and records nothing.
func (d *Decision) Try(command func() error) error {
	recorded := len(d.events)
	err := command()
	clear(d.events[recorded:])
	d.events = d.events[:recorded]
	return err
}
