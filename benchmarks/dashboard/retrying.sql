-- name: left
select count(*) from postbox.live where lane = postbox.lane('drain', 'Ping', false)
