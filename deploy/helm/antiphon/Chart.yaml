apiVersion: v2
name: antiphon
description: Antiphon's nodes behind Kamailio, on a PostgreSQL database that you provide
type: application
version: 0.1.0
appVersion: "0.1.0"
