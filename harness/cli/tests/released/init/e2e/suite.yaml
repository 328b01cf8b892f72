# yaml-language-server: $schema=.schemas/suite.json
description: what this system promises
