package main

import "github.com/urfave/cli/v2"

func policyCommand() *cli.Command { return &cli.Command{Name: "policy", Hidden: true} }
