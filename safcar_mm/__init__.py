"""SAFCAR for MMAction2."""
