package run

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"etlctl/internal/fault"
	"etlctl/internal/source"
)

// place names and describes the subjects' tables in the target.
func (r *Run) place(ctx context.Context, subjects []*Subject) error {
	if r.Target == nil {
		return needs("target")
	}
	listing, err := r.Target.List(ctx)
	if err != nil {
		return fmt.Errorf("target: %w", err)
	}
	return placeIn(ctx, r.Target, listing, subjects)
}

// listWhile lists a target, which may be nil, while work looks at the source: so they are connected to at once. The
// error of work comes first.
func listWhile(ctx context.Context, target source.Source, work func() error) (listing source.Listing, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var lister errgroup.Group
	if target != nil {
		lister.Go(func() (err error) {
			if listing, err = target.List(ctx); err != nil {
				return fmt.Errorf("target: %w", err)
			}
			return nil
		})
	}
	if err = work(); err != nil {
		cancel()
	}
	err = cmp.Or(err, lister.Wait())
	return listing, err
}

func placeIn(ctx context.Context, target source.Source, listing source.Listing, subjects []*Subject) (err error) {
	var names []source.Name
	taken := map[string]*Subject{}
	for _, sub := range subjects {
		if sub.TargetName == (source.Name{}) {
			if sub.TargetName, err = targetName(sub, target.Engine(), listing); err != nil {
				return err
			}
		}
		spot := sub.TargetName.String()
		if target.Engine() == "sqlite" {
			spot = strings.ToLower(spot)
		}
		if other := taken[spot]; other != nil {
			return fault.Fail("give one of them its own target-table or target-schema", "%s and %s would both go to %s", other.Name, sub.Name, sub.TargetName)
		}
		taken[spot], names = sub, append(names, sub.TargetName)
	}
	tables, err := target.Describe(ctx, names)
	if err != nil {
		return fmt.Errorf("target: %w", err)
	}
	for _, sub := range subjects {
		if sub.Live = tables[sub.TargetName]; sub.Live != nil && sub.Table != nil && sub.Live.Place == sub.Table.Place {
			sub.Err = fault.Fail("give another --target, --target-schema or --target-table", "the source and the target are the same table")
		}
	}
	return nil
}

func targetName(sub *Subject, engine string, target source.Listing) (source.Name, error) {
	asked := sub.Settings.Choices
	name := source.Name{Schema: asked.TargetSchema, Table: cmp.Or(asked.TargetTable, sub.Name.Table)}
	if schema, table, dotted := strings.Cut(asked.TargetTable, "."); dotted && name.Schema == "" && (engine == "postgres" || schema == target.Database) {
		name = source.Name{Schema: schema, Table: table}
	}
	switch {
	case engine == "postgres":
		name.Schema = cmp.Or(name.Schema, sub.Name.Schema, target.Schema)
	case name.Schema == target.Database:
		name.Schema = ""
	case engine == "sqlite" && name.Schema != "":
		return name, fault.Fail("leave it out, or use --target-table", "--target-schema: SQLite has no schemas")
	}
	if strings.HasPrefix(name.Table, source.OwnPrefix) {
		return name, fault.Fail("give another --target-table", "names that start with %s are etlctl's own", source.OwnPrefix)
	}
	return name, nil
}
