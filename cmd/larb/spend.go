package main

import "github.com/urfave/cli/v2"

func spendCommand() *cli.Command { return &cli.Command{Name: "spend", Hidden: true} }
