package native

import (
	"context"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/client"
)

// compared is what declarations are compared with: a spool, or the draft of one that has yet to be made.
type compared interface {
	OwnConfig() engine.SpoolConfig
	WouldLose(context.Context, engine.SpoolConfig) ([]string, error)
	Queue(context.Context, string) (engine.QueueInfo, error)
	Topic(context.Context, string) (engine.TopicInfo, error)
	CheckConfig(context.Context, string, engine.Config) error
	CheckTopicConfig(context.Context, string, engine.TopicConfig) error
}

// open finds what the request is to be compared with. The account is nil if it is only assumed.
func (p *comparison) open() (account *engine.Account, err error) {
	if p.Assume != nil && !p.DryRun {
		return nil, invalid("only a dry run can assume changes to the account")
	}
	var assumed client.Assumption
	setIfGiven(&assumed, p.Assume)
	if !p.caller.IsOperator() && (p.account != p.caller.Account.Info().Name || assumed.Number != nil || assumed.Plan != nil) {
		return nil, errNotOperator
	}
	info := engine.AccountInfo{Name: p.account}
	account, missing := p.api.node.Account(p.account)
	if missing == nil {
		info = account.Info()
		p.spool, missing = account.Spool(p.item)
	}
	if missing != nil && p.Assume == nil {
		return nil, missing
	}
	setIfGiven(&info.Number, assumed.Number)
	setIfGiven(&info.Plan, assumed.Plan)
	p.draft, err = p.api.node.Draft(info, assumed.NewSpools)
	if err != nil {
		return nil, err
	}
	if missing != nil {
		p.present, p.guard, p.Prune = p.draft, p.api.gate.GuardWithoutSpool(p.caller), false
		return account, checkName("spool", p.item)
	}
	p.present = p.spool
	p.guard, err = p.api.gate.Guard(p.ctx, p.caller, account, p.spool)
	return account, err
}
