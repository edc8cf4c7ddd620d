#!/usr/bin/env bash
exec /usr/bin/python3 -B conformance/differential/differences_test.py
