package zaqar

import "cmp"

// LimitValue is documented as server.ZaqarLimit.
type LimitValue struct {
	Name      string
	Value     int
	IsDefault bool
}

// Values lists every limit as it is in force.
func (l Limits) Values() (values []LimitValue) {
	for _, setting := range allLimits {
		given := *setting.field(&l)
		values = append(values, LimitValue{Name: setting.name, Value: cmp.Or(given, setting.otherwise), IsDefault: given == 0})
	}
	return values
}
