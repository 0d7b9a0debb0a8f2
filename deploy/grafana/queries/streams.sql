SELECT name FROM streams WHERE state <> 'deleting' ORDER BY state = 'archived', name
