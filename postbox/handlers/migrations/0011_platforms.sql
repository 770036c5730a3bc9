-- The registry in the code says which platforms there are.
alter table creators.profiles drop constraint profiles_platform_check;

-- InstagramScrape's `cancelled` hook takes over from this function and its trigger.
drop function creators.scrape_cancelled() cascade;
