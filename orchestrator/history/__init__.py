"""The record of earlier runs, and what it says about a new one."""
